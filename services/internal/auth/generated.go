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

// ListenAPI opens the port of a gRPC API. If the configuration has no credential, it also publishes the gate's
// generated token to the user's other programs, until the listener is closed.
func (g *Gate) ListenAPI(ctx context.Context, address string) (net.Listener, error) {
	listener, err := g.Listen(ctx, address)
	if err != nil || g.authenticates() {
		return listener, err
	}
	if err := g.writeTokenFile(); err != nil {
		_ = listener.Close() // err is the cause
		return nil, fmt.Errorf("writing the API's token: %w", err)
	}
	withdraw, err := localtoken.Publish(listener.Addr(), g.generatedToken)
	if err != nil {
		g.log.Warn("this user's commands will not find the token that controls need; "+
			"set "+localtoken.DirVariable+" to a private directory, or configure api.tokens", "error", err)
		return listener, nil
	}
	return publishedListener{Listener: listener, withdraw: sync.OnceFunc(withdraw)}, nil
}

// writeTokenFile makes a new file, because an existing one might be readable by others.
func (g *Gate) writeTokenFile() error {
	if g.tokenFile == "" {
		return nil
	}
	if err := os.Remove(g.tokenFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(g.tokenFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(g.generatedToken + "\n")
	return errors.Join(err, file.Close())
}

// publishedListener withdraws its token before it frees its port.
type publishedListener struct {
	net.Listener
	withdraw func()
}

func (l publishedListener) Close() error {
	l.withdraw()
	return l.Listener.Close()
}

// byGeneratedToken identifies a caller when the configuration has no credential. Anyone may read, even with a
// token that was meant for another installation.
func (g *Gate) byGeneratedToken(given string) Caller {
	switch {
	case subtle.ConstantTimeCompare([]byte(given), []byte(g.generatedToken)) != 1:
		return Caller{Role: config.Viewer}
	case g.isFront:
		return Caller{Role: config.Admin}
	}
	return Caller{Role: config.Relay}
}

// refusal says why a caller may not call a method. To a caller without a credential it says how to get one.
func (g *Gate) refusal(method string, caller Caller, needed config.Role) string {
	if g.authenticates() {
		return fmt.Sprintf("%s needs the role %s, and %s is a %s", method, needed, caller.Name, caller.Role)
	}
	advice := "run the command as the user who started Pawl, with no other token set"
	if g.tokenFile != "" {
		advice += ", or with --token-file " + g.tokenFile
	}
	return fmt.Sprintf("refused: %s needs this installation's token; %s. To let others in, configure api.tokens",
		method, advice)
}
