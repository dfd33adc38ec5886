package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const pingTimeout = 15 * time.Second

func (a *app) addRemoteFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.server, "server", os.Getenv("PAWL_SERVER"), "ask the running installation at this `address` (PAWL_SERVER)")
	flags.StringVar(&a.login.TokenFile, "token-file", os.Getenv("PAWL_TOKEN_FILE"), "the `file` that holds its token (PAWL_TOKEN_FILE, or the token in PAWL_TOKEN)")
	flags.StringVar(&a.login.CAFile, "ca-file", os.Getenv("PAWL_CA_FILE"), "the `file` of the CA that has signed its certificate (PAWL_CA_FILE)")
	flags.StringVar(&a.login.CertFile, "cert-file", os.Getenv("PAWL_CERT_FILE"), "the `file` of a client certificate (PAWL_CERT_FILE)")
	flags.StringVar(&a.login.KeyFile, "key-file", os.Getenv("PAWL_KEY_FILE"), "the `file` of that certificate's key (PAWL_KEY_FILE)")
	flags.Var(ui.Duration(&a.deadline), "deadline", "give up after this long")
}

func (a *app) remotely(ctx context.Context, repository string, act action) error {
	address := cmp.Or(a.server, defaultServer)
	if a.login.TokenFile == "" {
		a.login.Token = os.Getenv("PAWL_TOKEN")
	}
	installation, err := client.Dial(address, a.login)
	if err != nil {
		return usageError{fmt.Errorf("--server: %w", err)}
	}
	defer func() { _ = installation.Close() }()
	return plainly(a.run(ctx, &session{Client: installation, repository: repository}, func(ctx context.Context, s *session) error {
		if err := ping(ctx, installation, address); err != nil {
			return err
		}
		return act(ctx, s)
	}))
}

// ping says what to do about the ways in which a first call fails.
func ping(ctx context.Context, installation *client.Client, address string) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	failure := status.Convert(installation.Ping(ctx))
	_, cause, isTLS := strings.Cut(strings.TrimSuffix(failure.Message(), `"`), "tls: ")
	switch code := failure.Code(); {
	case code == codes.Unauthenticated:
		return fmt.Errorf("%s refuses the call: %s; see PAWL_TOKEN, --token-file and --cert-file", address, failure.Message())
	case code != codes.Unavailable && code != codes.DeadlineExceeded:
		return failure.Err()
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return fmt.Errorf("%s has no TLS; to go without, put http:// in front of it", address)
	case isTLS:
		return fmt.Errorf("TLS with %s failed: %s; see --ca-file and --cert-file", address, cause)
	case strings.Contains(failure.Message(), "server preface") || strings.Contains(failure.Message(), "broken pipe") || strings.Contains(failure.Message(), "reset by peer"):
		return fmt.Errorf("%s hung up; if it has TLS, give --ca-file or put https:// in front of it, and check any --cert-file", address)
	}
	return fmt.Errorf("no Pawl answers at %s; start one with 'pawl up', or name it with --server", address)
}
