package server

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
)

// pacedCaller sends and reads a number of bytes in a time, and ignores deadlines.
type pacedCaller struct {
	httptest.ResponseRecorder
	bytes int
	takes time.Duration
}

func (p *pacedCaller) Write(data []byte) (int, error) {
	time.Sleep(p.takes * time.Duration(len(data)) / time.Duration(p.bytes))
	return len(data), nil
}

func (p *pacedCaller) Read(into []byte) (int, error) { return p.Write(into[:min(len(into), 16<<10)]) }

func TestScarceRoomIsLeftToACallerWhosePaceWouldFinishInTime(t *testing.T) {
	const size = 4 << 20
	for takes, wantCut := range map[time.Duration]bool{25 * time.Second: false, 40 * time.Second: true} {
		for name, move := range map[string]func(*reply) error{
			"reply": func(w *reply) error {
				_, err := w.Write(make([]byte, size))
				return err
			},
			"request": func(w *reply) (err error) {
				if w.permit, err = newAdmission(classLimits{calls: 10, smallBytes: size, largeBytes: size}).admit(); err == nil {
					_, err = (&call{reply: w, request: w.request}).readBody()
				}
				return err
			},
		} {
			synctest.Test(t, func(t *testing.T) {
				caller, seen := &pacedCaller{bytes: size, takes: takes}, &counts{}
				conn, _ := net.Pipe()
				r := httptest.NewRequestWithContext(withConn(context.Background(), conn), http.MethodPost, "/", caller)
				r.ContentLength = size
				s := &Server{Config: Config{Observer: seen}, limits: defaultLimits(), replies: budget.New(budget.Limits{LargeBytes: size})}
				if err := move(s.newReply(caller, r)); err != nil || (seen.cut.Load() > 0) != wantCut {
					t.Errorf("a %s that takes %v was cut off %d times: %v", name, takes, seen.cut.Load(), err)
				}
			})
		}
	}
}
