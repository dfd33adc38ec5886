package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const defaultHTTP = "127.0.0.1:7480"

func (a *app) upCommand() *cobra.Command {
	l := newLocal()
	l.flags.StringVar(&l.DataDir, "data-dir", "", "the `directory` for state and clones (default ~/.local/state/pawl)")
	l.flags.StringVar(&l.Listen, "listen", defaultServer, "the `address` of the gRPC API")
	l.flags.StringVar(&l.HTTP, "http", defaultHTTP, "the `address` of the dashboard, webhooks, health and metrics; \"\" for none")
	l.flags.BoolVar(&l.AllowUnauthenticated, "allow-unauthenticated", false, "let anyone read beyond loopback, with no credential configured")
	l.flags.Var(ui.Duration(&l.Interval), "interval", "the time between scans (default 1m)")
	l.flags.BoolVar(&l.DryRun, "dry-run", false, "decide, and write nothing")
	l.flags.BoolVar(&l.Push, "push", false, "in a checkout, push the commits too, and open pull requests")
	var logging logging.Settings
	logging.AddFlags(l.flags)
	return l.addTo(&cobra.Command{
		Use:   "up [REPO...]",
		Short: "Keep making the updates that are due",
		Long: `Run all four services and a NATS server in this process, until interrupted.

The repositories are those named here, else those in --config, else the working
directory. Set PAWL_SLACK_WEBHOOK to have each round's commits announced.

Anyone on this machine may read from it. Controls and scans need a token, which it
makes at each start and which your own pawl commands find by themselves.`,
		Example: `  pawl up git@git.example:platform/fleet.git
  pawl up --config pawl-config.yaml --interval 5m --data-dir /var/lib/pawl`,
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("server") {
				return usageError{errors.New("up starts an installation, so it takes --listen rather than --server")}
			}
			if l.DataDir == "" {
				home, err := os.UserHomeDir()
				if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
					return usageError{errors.New("there is no home directory, so --data-dir is needed")}
				}
				l.DataDir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "pawl")
			}
			log, err := logging.New(a.stderr)
			if err != nil {
				return usageError{err}
			}
			l.Repositories = args
			l.Logger = log
			pawl, err := embedded.Start(command.Context(), l.Options)
			// A second installation starts without being told of a port that it may not need.
			if errors.Is(err, syscall.EADDRINUSE) && !command.Flags().Changed("http") {
				l.HTTP = "127.0.0.1:0"
				pawl, err = embedded.Start(command.Context(), l.Options)
			}
			if err != nil {
				return err
			}
			<-pawl.Done()
			return pawl.Close()
		},
	})
}
