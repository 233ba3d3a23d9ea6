package cold

import (
	"context"
	"errors"
	"io"

	"github.com/morrow/morrow/internal/storage/ledger"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Hold keeps every object in the store until release. A backup calls it before it looks at the state.
func (t *Tier) Hold() (release func()) {
	t.backups.Add(1)
	return func() { t.backups.Add(-1) }
}

// Stream gives a whole object, and checks it on its way. Damage ends the stream early with ErrDamaged.
func (t *Tier) Stream(ctx context.Context, o *logv1.Object) (io.ReadCloser, error) {
	body, err := t.open(ctx, o.Number, 0, -1)
	if err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	go func() {
		defer body.Close()
		_, err := ledger.Copy(w, body, o.Number)
		if errors.Is(err, ledger.ErrDamaged) {
			err = t.condemn(o.Number, anywhere, "fails its checksums ("+err.Error()+")")
		}
		w.CloseWithError(err)
	}()
	return r, nil
}

func (t *Tier) check(ctx context.Context, o *logv1.Object) error {
	content, err := t.Stream(ctx, o)
	if err != nil {
		return err
	}
	defer content.Close()
	return discard(content)
}
