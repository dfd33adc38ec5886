package bare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// sessionStarter is transport.Transport.NewUploadPackSession for a fetch, or NewReceivePackSession for a push.
type sessionStarter[S transport.Session] func(transport.Transport, *transport.Endpoint, transport.AuthMethod) (S, error)

// connection is an open session, with the refs that the server has listed in it.
type connection[S transport.Session] struct {
	session S
	refs    *packp.AdvRefs
}

// connect starts a session and lists the server's refs. The caller must close the session.
//
// If the forge's token cannot be had or is refused, connect tries again without the token, because the repository
// may be public, or a credential helper may know a login. If that fails too, connect reports the token's failure.
func connect[S transport.Session](ctx context.Context, r *remote, start sessionStarter[S]) (connection[S], error) {
	if r.tokens == nil {
		return connectWithoutForgeToken(ctx, r, start)
	}
	token, tokenErr := r.tokens.For(ctx, r.project)
	if tokenErr == nil {
		withToken := *r
		withToken.setLogin(forgeauth.GitUser(r.project.Kind), token)
		conn, err := connectOnce(ctx, &withToken, start)
		if !isAccessDenied(err) {
			return conn, explainError(err)
		}
		if errors.Is(err, transport.ErrAuthenticationRequired) {
			r.tokens.Forget(r.project)
		}
		tokenErr = fmt.Errorf("with the token of the forge %s: %w", r.project.URL, explainError(err))
	}
	conn, err := connectWithoutForgeToken(ctx, r, start)
	if err != nil {
		return connection[S]{}, tokenErr
	}
	return conn, nil
}

// isAccessDenied includes "not found", which is how forges answer a login that may not see a private repository.
func isAccessDenied(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) ||
		errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

// connectWithoutForgeToken uses the configured login. If there is none and an HTTP server requires a login,
// it asks git's credential helpers, and keeps their login in r.
func connectWithoutForgeToken[S transport.Session](
	ctx context.Context, r *remote, start sessionStarter[S],
) (connection[S], error) {
	conn, err := connectOnce(ctx, r, start)
	hasSecret := r.credential.Password.IsSet() || r.credential.Token.IsSet()
	if hasSecret || !errors.Is(err, transport.ErrAuthenticationRequired) {
		return conn, explainError(err)
	}
	username, password, ok := gitcmd.Credential(ctx, r.url, r.credential.Username)
	if !ok {
		return conn, explainError(fmt.Errorf("%w (add a credentials entry for it to the configuration)", err))
	}
	r.setLogin(username, password)
	conn, err = connectOnce(ctx, r, start)
	return conn, explainError(err)
}

// connectOnce makes one attempt to connect, and gives up when ctx ends or after r.timeout. The attempt runs in a
// goroutine, because go-git's SSH handshake respects neither a context nor a deadline.
func connectOnce[S transport.Session](ctx context.Context, r *remote, start sessionStarter[S]) (connection[S], error) {
	d, err := r.newDialer()
	if err != nil {
		return connection[S]{}, err
	}
	type attempt struct {
		conn connection[S]
		err  error
	}
	finished := make(chan attempt)
	abandoned := make(chan struct{})
	defer close(abandoned)
	go func() {
		defer d.close()
		conn, err := dial(ctx, d, start)
		select {
		case finished <- attempt{conn: conn, err: err}:
		case <-abandoned:
			if err == nil {
				_ = conn.session.Close()
			}
		}
	}()
	select {
	case result := <-finished:
		return result.conn, result.err
	case <-ctx.Done():
		return connection[S]{}, context.Cause(ctx)
	case <-time.After(r.timeout):
		return connection[S]{}, fmt.Errorf("%w: the server listed no refs within %s",
			httpclient.ErrIdleTimeout, r.timeout)
	}
}

func dial[S transport.Session](ctx context.Context, d dialer, start sessionStarter[S]) (connection[S], error) {
	session, err := start(d.transport, d.endpoint, d.auth)
	if err != nil {
		return connection[S]{}, err
	}
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		_ = session.Close()
		return connection[S]{}, err
	}
	return connection[S]{session: session, refs: refs}, nil
}
