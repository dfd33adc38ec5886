package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/internal/grpcclient"
)

const defaultTimeout = 10 * time.Minute

// Options configures Dial. The zero value works for an installation on this machine that has no credential configured.
// Anyone may read from such an installation. If the program runs as the same user, the client also finds the generated
// token that controls need.
type Options struct {
	// Token is the token of a viewer or an admin.
	Token string
	// TokenFile is a file with the token, which is read at each call. It cannot be combined with Token.
	TokenFile string
	// CAFile has the CA that signed the server's certificate. It is needed if that is not one of the system's CAs.
	CAFile string
	// CertFile and KeyFile have a client certificate and its key, for mutual TLS.
	CertFile, KeyFile string
	// Timeout limits a unary call whose context has no deadline. The default is ten minutes.
	Timeout time.Duration
}

// Dial returns a client of the installation at HOST:PORT. The client connects when it is first used, and the caller
// must close it.
//
// The connection uses TLS unless the host is loopback and Options names no CA or certificate. To choose explicitly, put
// https:// or http:// in front of the address.
func Dial(address string, options Options) (*Client, error) {
	server, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	if server.scheme == "http" && options.hasTLSFiles() {
		return nil, errors.New("http:// turns TLS off, so it cannot go with a CA or a certificate")
	}
	if options.Token != "" && options.TokenFile != "" {
		return nil, errors.New("give either a token or a token file, not both")
	}
	login := grpcclient.Login{
		TLS:      options.usesTLS(server),
		CAFile:   options.CAFile,
		CertFile: options.CertFile,
		KeyFile:  options.KeyFile,
	}
	if options.Token != "" || options.TokenFile != "" {
		// Report an unreadable file now, and not at the first call.
		if _, err := options.readToken(); err != nil {
			return nil, err
		}
		login.Token = options.readToken
	}
	conn, err := grpcclient.New(server.target, login, grpc.WithUnaryInterceptor(options.applyTimeout))
	if err != nil {
		return nil, err
	}
	c := New(conn)
	c.closeConn = conn.Close
	return c, nil
}

// endpoint is a parsed address.
type endpoint struct {
	// scheme is "http", "https" or "".
	scheme string
	// target is the address without its scheme, and hostname is the target without its port.
	target   string
	hostname string
}

func parseAddress(address string) (endpoint, error) {
	scheme, target, hasScheme := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	if !hasScheme {
		scheme = ""
		target = address
	}
	// This error does not quote the address, because a login or a query may contain a secret.
	if strings.ContainsAny(target, "@?") {
		return endpoint{}, errors.New("an address such as pawl.example:7420 takes no login or query; " +
			"give a token instead")
	}
	parsed, err := url.Parse("//" + target)
	isHostAndPort := err == nil && target != "" && parsed.Host == target
	isSchemeValid := !hasScheme || scheme == "http" || scheme == "https"
	if !isHostAndPort || !isSchemeValid {
		return endpoint{}, fmt.Errorf("%q is not an address such as pawl.example:7420", address)
	}
	return endpoint{scheme: scheme, target: target, hostname: parsed.Hostname()}, nil
}

func (o Options) hasTLSFiles() bool { return o.CAFile != "" || o.CertFile != "" || o.KeyFile != "" }

func (o Options) usesTLS(e endpoint) bool {
	if e.scheme != "" {
		return e.scheme == "https"
	}
	isThisMachine := e.hostname == "" || grpcclient.IsLoopback(e.hostname)
	return o.hasTLSFiles() || !isThisMachine
}

func (o Options) readToken() (string, error) {
	if o.TokenFile == "" {
		return strings.TrimSpace(o.Token), nil
	}
	content, err := os.ReadFile(o.TokenFile)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	return strings.TrimSpace(string(content)), nil
}

// applyTimeout is a grpc.UnaryClientInterceptor that gives a deadline to each call that has none.
func (o Options) applyTimeout(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOptions ...grpc.CallOption,
) error {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(o.Timeout, defaultTimeout))
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, callOptions...)
}
