package teststore

import (
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// Fault is what the proxy does to requests. The zero value passes them on.
type Fault struct {
	// Only, if set, picks the requests that the rest applies to. It may block, to hold one up.
	Only func(*http.Request) bool
	// Delay comes before each request.
	Delay time.Duration
	// Status is answered in place of the store.
	Status int
	// Stall answers nothing, and closes the connection when the fault is replaced.
	Stall bool
	// Drop lets the store carry out the request, and closes the connection in place of the answer.
	Drop bool
	// Cut closes the connection halfway through the answer's body.
	Cut bool
}

// Counts is what has reached the proxy.
type Counts struct {
	// Requests are by method, with LIST for a GET of the bucket.
	Requests map[string]int64
	// Faulted is how many of them a Fault has applied to.
	Faulted int64
	// Uploaded and Downloaded are the bytes of objects.
	Uploaded, Downloaded int64
}

type proxy struct {
	backend   *url.URL
	transport *http.Transport

	mu       sync.Mutex
	fault    Fault
	replaced chan struct{}
	counts   Counts
}

func newProxy(backend string) *proxy {
	u, _ := url.Parse(backend) // this package has made it
	return &proxy{
		backend: u, transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		replaced: make(chan struct{}), counts: Counts{Requests: map[string]int64{}},
	}
}

// SetFault replaces the fault.
func (p *proxy) SetFault(f Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.replaced)
	p.fault, p.replaced = f, make(chan struct{})
}

// Counts is the sum since the start.
func (p *proxy) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.Requests = maps.Clone(counts.Requests)
	return counts
}

func (p *proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// Kind is a request's method, or LIST.
func Kind(r *http.Request) string {
	if r.Method == http.MethodGet && (r.URL.Path == "/"+bucketName || r.URL.Path == "/"+bucketName+"/") {
		return "LIST"
	}
	return r.Method
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var f Fault
	var replaced chan struct{}
	p.locked(func() {
		f, replaced = p.fault, p.replaced
		p.counts.Requests[Kind(r)]++
	})
	if f.Only != nil && !f.Only(r) {
		f = Fault{}
	}
	if f.Delay > 0 || f.Status != 0 || f.Stall || f.Drop || f.Cut {
		p.locked(func() { p.counts.Faulted++ })
	}
	time.Sleep(f.Delay)
	switch {
	case f.Stall:
		select {
		case <-replaced:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	case f.Status != 0:
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(f.Status)
	case f.Drop:
		p.forward(w, r.WithContext(context.WithoutCancel(r.Context())), f)
	default:
		p.forward(w, r, f)
	}
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, f Fault) {
	(&httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		// The Host header stays, since it is signed.
		Rewrite: func(pr *httputil.ProxyRequest) { pr.Out.URL.Scheme, pr.Out.URL.Host = p.backend.Scheme, p.backend.Host },
		ModifyResponse: func(response *http.Response) error {
			p.locked(func() {
				if kind := Kind(r); kind == http.MethodPut {
					p.counts.Uploaded += max(r.ContentLength, 0)
				} else if kind == http.MethodGet && response.StatusCode < http.StatusMultipleChoices {
					p.counts.Downloaded += max(response.ContentLength, 0)
				}
			})
			if f.Drop {
				return http.ErrAbortHandler
			}
			if f.Cut {
				response.Body = halved{io.LimitReader(response.Body, response.ContentLength/2), response.Body}
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, r)
}

// halved is shorter than its Content-Length, for which the server closes the connection.
type halved struct {
	io.Reader
	io.Closer
}
