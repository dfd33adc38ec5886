package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const (
	defaultServer = "127.0.0.1:7420"
	pingTimeout   = 15 * time.Second
)

// serverHelp ends the help texts of the commands that need a running installation.
const serverHelp = "\n\nThe command calls the installation at --server (default " + defaultServer + ")."

// addRemoteFlags defines the global flags for calling a running installation.
func (a *app) addRemoteFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.server, "server", os.Getenv("PAWL_SERVER"),
		"call the running installation at this `address` (PAWL_SERVER)")
	flags.StringVar(&a.login.TokenFile, "token-file", os.Getenv("PAWL_TOKEN_FILE"),
		"the `file` with the token for the installation (PAWL_TOKEN_FILE; or put the token in PAWL_TOKEN)")
	flags.StringVar(&a.login.CAFile, "ca-file", os.Getenv("PAWL_CA_FILE"),
		"the `file` with the CA that signed the installation's certificate (PAWL_CA_FILE)")
	flags.StringVar(&a.login.CertFile, "cert-file", os.Getenv("PAWL_CERT_FILE"),
		"the `file` with a client certificate for mutual TLS (PAWL_CERT_FILE)")
	flags.StringVar(&a.login.KeyFile, "key-file", os.Getenv("PAWL_KEY_FILE"),
		"the `file` with the client certificate's private key (PAWL_KEY_FILE)")
	flags.Var(ui.DurationFlag(&a.deadline), "deadline", "fail if the command takes longer than this")
}

// addRepoFilterFlag defines --repo for a command that needs a running installation.
func addRepoFilterFlag(command *cobra.Command, repository *string) {
	command.Flags().StringVar(repository, "repo", "",
		"limit the command to one of the installation's repositories, by name or URL")
}

// runOnInstallation runs a command against the installation at --server. repository may be empty, to select all.
func (a *app) runOnInstallation(ctx context.Context, repository string, run runFunc) error {
	address := cmp.Or(a.server, defaultServer)
	login := a.login
	if login.TokenFile == "" {
		login.Token = os.Getenv("PAWL_TOKEN")
	}
	installation, err := client.Dial(address, login)
	if err != nil {
		return usageErrorf("--server: %w", err)
	}
	defer func() { _ = installation.Close() }()

	s := a.newSession(installation)
	s.repository = repository
	err = a.runSession(ctx, s, func(ctx context.Context, s *session) error {
		if err := ping(ctx, installation, address); err != nil {
			return err
		}
		return run(ctx, s)
	})
	return stripGRPCStatus(err)
}

// ping makes a first call to the installation. It turns the common failures into errors that say how to fix them.
func ping(ctx context.Context, installation *client.Client, address string) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	result := status.Convert(installation.Ping(ctx))
	switch result.Code() {
	case codes.Unauthenticated:
		return fmt.Errorf("%s refuses the call: %s; see PAWL_TOKEN, --token-file and --cert-file",
			address, result.Message())
	case codes.Unavailable, codes.DeadlineExceeded:
		return explainConnectionFailure(address, result.Message())
	default:
		return result.Err()
	}
}

// explainConnectionFailure works out the cause from gRPC's message, because gRPC does not keep the underlying error.
func explainConnectionFailure(address, message string) error {
	_, tlsCause, isTLSFailure := strings.Cut(strings.TrimSuffix(message, `"`), "tls: ")
	isClosedByServer := strings.Contains(message, "server preface") ||
		strings.Contains(message, "broken pipe") ||
		strings.Contains(message, "reset by peer")
	switch {
	case strings.Contains(tlsCause, "does not look like a TLS handshake"):
		return fmt.Errorf("%s has no TLS; to connect without TLS, put http:// in front of the address", address)
	case isTLSFailure:
		return fmt.Errorf("TLS with %s failed: %s; see --ca-file and --cert-file", address, tlsCause)
	case isClosedByServer:
		return fmt.Errorf("%s hung up; if it has TLS, give --ca-file or put https:// in front of the address, "+
			"and check any --cert-file", address)
	default:
		return fmt.Errorf("no Pawl answers at %s; start one with 'pawl up', or name it with --server", address)
	}
}
