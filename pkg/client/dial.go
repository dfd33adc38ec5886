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
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/pawl-dev/pawl/internal/grpcclient"
)

// Options configures Dial. The zero value suits an installation on this machine that has no credential
// configured: anyone may read from it, and a program of the user who runs it finds the token that controls need.
type Options struct {
	// Token is a viewer's or an admin's. TokenFile holds one instead, and is read at each call.
	Token, TokenFile string
	// CAFile has signed the server's certificate, if none of the system's CAs has.
	CAFile string
	// CertFile and KeyFile are for mutual TLS.
	CertFile, KeyFile string
	// Timeout ends a call that returns one reply and whose context has no deadline. By default it is ten minutes.
	Timeout time.Duration
}

// Dial returns a client of the installation at HOST:PORT, which must be closed. It connects when it is first used.
//
// The connection has TLS, unless the host is loopback and no file of Options asks for it.
// An https:// or http:// in front of the address settles that either way.
func Dial(address string, options Options) (*Client, error) {
	scheme, target, hasScheme := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	if !hasScheme {
		scheme = ""
		target = address
	}
	parsed, err := url.Parse("//" + target)
	hasFiles := options.CAFile+options.CertFile+options.KeyFile != ""
	switch {
	case strings.Contains(target, "@") || strings.Contains(target, "?"):
		return nil, errors.New("an address such as pawl.example:7420 takes no login or query; give a token instead")
	case err != nil || parsed.Host != target || target == "" || hasScheme && scheme != "http" && scheme != "https":
		return nil, fmt.Errorf("%q is not an address such as pawl.example:7420", address)
	case scheme == "http" && hasFiles:
		return nil, errors.New("http:// turns TLS off, so it cannot go with a CA or a certificate")
	case options.Token != "" && options.TokenFile != "":
		return nil, errors.New("a token and a token's file cannot go together")
	}
	login := grpcclient.Login{CAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile}
	login.TLS = scheme == "https" || scheme == "" && (hasFiles || parsed.Hostname() != "" && !grpcclient.IsLoopback(parsed.Hostname()))
	if options.Token+options.TokenFile != "" {
		login.Token = options.token
		if _, err := options.token(); err != nil {
			return nil, err
		}
	}
	conn, err := grpcclient.New(target, login, grpc.WithUnaryInterceptor(options.withDeadline))
	if err != nil {
		return nil, err
	}
	c := New(conn)
	c.close = conn.Close
	return c, nil
}

func (o Options) token() (string, error) {
	if o.TokenFile == "" {
		return strings.TrimSpace(o.Token), nil
	}
	content, err := os.ReadFile(o.TokenFile)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	return strings.TrimSpace(string(content)), nil
}

func (o Options) withDeadline(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(o.Timeout, 10*time.Minute))
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// Ping reports whether the installation answers, and takes the client's credential.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.health.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// Close ends the connection, if Dial has made it.
func (c *Client) Close() error { return c.close() }
