package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrSilent means that a server stopped answering without hanging up.
var ErrSilent = errors.New("timed out")

// roundTripUnlessSilent limits the wait for each byte rather than for the whole, so
// that a large index may take its time and a hung server may not.
func roundTripUnlessSilent(next http.RoundTripper, request *http.Request, limit time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	silent := fmt.Errorf("%w: the server sent nothing for %s", ErrSilent, limit)
	body := &watchedBody{limit: limit, timer: time.AfterFunc(limit, func() { cancel(silent) })}
	body.explain = func(err error) error {
		if err != nil && errors.Is(context.Cause(ctx), ErrSilent) {
			return silent
		}
		return err
	}
	body.release = func() { body.timer.Stop(); cancel(nil) }
	response, err := next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		defer body.release()
		return nil, body.explain(err)
	}
	body.timer.Reset(limit)
	body.inner, response.Body = response.Body, body
	return response, nil
}

type watchedBody struct {
	inner   io.ReadCloser
	limit   time.Duration
	timer   *time.Timer
	explain func(error) error
	release func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	n, err := b.inner.Read(p)
	b.timer.Stop()
	return n, b.explain(err)
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.inner.Close()
}
