package auth

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"

	"github.com/pawl-dev/pawl/internal/localtoken"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// ListenAPI opens the port of a gRPC API. If the configuration has no credential, it also publishes the generated
// token to the user's other programs, until the listener is closed.
func (a *Authorizer) ListenAPI(ctx context.Context, address string) (net.Listener, error) {
	listener, err := a.Listen(ctx, address)
	if err != nil || a.hasCredentials() {
		return listener, err
	}
	if err := a.writeTokenFile(); err != nil {
		_ = listener.Close() // err is the error to report
		return nil, fmt.Errorf("writing the API's token: %w", err)
	}
	withdraw, err := localtoken.Publish(listener.Addr(), a.generatedToken)
	if err != nil {
		a.options.Log.Warn("this user's commands will not find the token that controls need; "+
			"set "+localtoken.DirVariable+" to a private directory, or configure api.tokens", "error", err)
		return listener, nil
	}
	return publishedListener{Listener: listener, withdraw: sync.OnceFunc(withdraw)}, nil
}

// writeTokenFile writes the generated token to Options.TokenFile, if that is set. It creates a new file, because an
// existing file might be readable by other users.
func (a *Authorizer) writeTokenFile() error {
	name := a.options.TokenFile
	if name == "" {
		return nil
	}
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(a.generatedToken + "\n")
	return errors.Join(err, file.Close())
}

// publishedListener is a listener that withdraws its published token before it frees its port.
type publishedListener struct {
	net.Listener
	withdraw func()
}

func (l publishedListener) Close() error {
	l.withdraw()
	return l.Listener.Close()
}

// identifyByGeneratedToken identifies a caller when the configuration has no credential. Anyone may read, even with a
// token that was meant for another installation.
func (a *Authorizer) identifyByGeneratedToken(presented string) identity {
	switch {
	case subtle.ConstantTimeCompare([]byte(presented), []byte(a.generatedToken)) != 1:
		return identity{role: config.Viewer}
	case a.options.IsUserFacing:
		return identity{role: config.Admin}
	default:
		return identity{role: config.Relay}
	}
}
