package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/gcpace"
	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/pawl/internal/gctuning"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const defaultHTTPAddress = "127.0.0.1:7480"

type upOptions struct {
	// services is in the run mode of an installation, apart from what --dry-run and --push change.
	services *embedded.Options
	logging  logging.Settings
	// mayChangeHTTPPort is true if --http was not given, so that any free port will do if the default is in use.
	mayChangeHTTPPort bool
}

func (a *app) upCommand() *cobra.Command {
	local := newLocalOptions()
	options := upOptions{services: &local.services}
	command := &cobra.Command{
		Use:   "up [REPO...]",
		Short: "Run an installation that keeps making the updates that are due",
		Long: `Run an installation in this process until it is interrupted: all four services and a NATS server.
It scans the sources at each interval, and makes the updates that are due.

Each REPO is a directory, a bare repository or a git URL. Without REPO, Pawl uses the
repositories in --config, or else the working directory. Set PAWL_SLACK_WEBHOOK to announce
the commits in Slack.

Anyone on this machine may read from the installation. Controls and scans need a token. The
installation generates it at each start, and your own pawl commands find it automatically.`,
		Example: `  pawl up git@git.example:platform/fleet.git
  pawl up --config pawl-config.yaml --interval 5m --data-dir /var/lib/pawl`,
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("server") {
				return usageErrorf("up starts an installation, so it takes --listen rather than --server")
			}
			options.services.Repositories = args
			options.mayChangeHTTPPort = !command.Flags().Changed("http")
			return options.run(command.Context(), a.stderr)
		},
	}
	flags := local.flags
	flags.StringVar(&options.services.DataDir, "data-dir", "",
		"the `directory` for state and clones (default ~/.local/state/pawl)")
	flags.StringVar(&options.services.Listen, "listen", defaultServer, "the `address` of the gRPC API")
	flags.StringVar(&options.services.HTTP, "http", defaultHTTPAddress,
		"the `address` of the dashboard, webhooks, health checks and metrics; \"\" turns them off")
	flags.BoolVar(&options.services.AllowUnauthenticated, "allow-unauthenticated", false,
		"listen on addresses other than loopback although no credential is configured; anyone there may then read")
	flags.Var(ui.DurationFlag(&options.services.Interval), "interval", "the time between scans (default 1m)")
	flags.BoolVar(&options.services.DryRun, "dry-run", false, "scan and decide, but write nothing")
	local.addPushFlag(&options.services.Push)
	options.logging.AddFlags(flags)
	local.addFlagsTo(command)
	return command
}

func (o *upOptions) run(ctx context.Context, stderr io.Writer) error {
	gctuning.Undo()
	services := *o.services
	var err error
	if services.DataDir == "" {
		services.DataDir, err = defaultDataDir()
		if err != nil {
			return err
		}
	}
	services.Logger, err = o.logging.New(stderr)
	if err != nil {
		return usageError{err}
	}

	pawl, err := embedded.Start(ctx, services)
	// A second installation on one machine may not need the dashboard, so it should not have to choose a port for it.
	if errors.Is(err, syscall.EADDRINUSE) && o.mayChangeHTTPPort {
		services.HTTP = "127.0.0.1:0"
		pawl, err = embedded.Start(ctx, services)
	}
	if err != nil {
		return err
	}
	go gcpace.Run(ctx)
	<-pawl.Done()
	return pawl.Close()
}

// defaultDataDir follows the XDG Base Directory specification for state.
func defaultDataDir() (string, error) {
	if stateHome := os.Getenv("XDG_STATE_HOME"); stateHome != "" {
		return filepath.Join(stateHome, "pawl"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usageErrorf("there is no home directory, so --data-dir is needed")
	}
	return filepath.Join(home, ".local", "state", "pawl"), nil
}
