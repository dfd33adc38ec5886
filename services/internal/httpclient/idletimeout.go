package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrIdleTimeout means that a server stopped sending without closing the connection.
var ErrIdleTimeout = errors.New("timed out")

// roundTripWithIdleTimeout limits the wait for the response's header and for each read of its body, rather than for
// the whole response. So a large index may take as long as it needs, and a hung server is still given up on.
func roundTripWithIdleTimeout(
	transport http.RoundTripper, request *http.Request, limit time.Duration,
) (*http.Response, error) {
	timeout := startIdleTimeout(request.Context(), limit)
	response, err := transport.RoundTrip(request.WithContext(timeout.ctx))
	if err != nil {
		defer timeout.release()
		err = timeout.explain(err)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("the server closed the connection without answering (%w)", err)
		}
		return nil, err
	}
	timeout.restart()
	response.Body = &timedBody{body: response.Body, timeout: timeout}
	return response, nil
}

// idleTimeout cancels a request's context when its timer expires.
type idleTimeout struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	timer  *time.Timer
	// expiredErr is the cause with which the timer cancels ctx.
	expiredErr error
}

func startIdleTimeout(ctx context.Context, limit time.Duration) *idleTimeout {
	ctx, cancel := context.WithCancelCause(ctx)
	expiredErr := fmt.Errorf("%w: the server sent nothing for %s", ErrIdleTimeout, limit)
	return &idleTimeout{
		ctx:        ctx,
		cancel:     cancel,
		limit:      limit,
		timer:      time.AfterFunc(limit, func() { cancel(expiredErr) }),
		expiredErr: expiredErr,
	}
}

func (t *idleTimeout) restart() { t.timer.Reset(t.limit) }

func (t *idleTimeout) pause() { t.timer.Stop() }

// release stops the timer, and frees the context.
func (t *idleTimeout) release() {
	t.timer.Stop()
	t.cancel(nil)
}

// explain replaces an error that the timeout has caused with an error that says so.
func (t *idleTimeout) explain(err error) error {
	if err != nil && errors.Is(context.Cause(t.ctx), ErrIdleTimeout) {
		return t.expiredErr
	}
	return err
}

// timedBody is a response body whose reads have an idle timeout. The time between reads does not count.
type timedBody struct {
	body    io.ReadCloser
	timeout *idleTimeout
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.timeout.restart()
	n, err := b.body.Read(p)
	b.timeout.pause()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the server closed the connection before its answer was complete (%w)", err)
	}
	return n, b.timeout.explain(err)
}

func (b *timedBody) Close() error {
	defer b.timeout.release()
	return b.body.Close()
}
