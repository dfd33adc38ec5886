package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const defaultServer = "127.0.0.1:7420"

// session is a command's connection.
type session struct {
	*client.Client
	// repository selects among an installation's repositories; empty means all.
	repository string
	// local is true when the services were started for this command.
	local    bool
	progress *ui.Progress
}

type action func(context.Context, *session) error

// local holds the flags that configure services started by the command itself.
type local struct {
	embedded.Options
	runmode.Command
	verbose bool
	flags   *pflag.FlagSet
}

func newLocal() *local {
	l := &local{flags: pflag.NewFlagSet("local", pflag.ContinueOnError)}
	l.flags.StringVar(&l.ConfigFile, "config", os.Getenv("PAWL_CONFIG"), "the service configuration `file`: repositories, credentials, notifications (PAWL_CONFIG)")
	l.flags.StringVar(&l.Branch, "branch", "", "the branch of a URL or bare repository (default: its default branch)")
	l.flags.StringVar(&l.Policy, "policy", "", "the chart policy for releases that have none: a `range`, patch, minor or major")
	l.flags.StringArrayVar(&l.Mirrors, "mirror", nil, "rewrite a source URL's prefix before fetching, as `FROM=TO`; repeatable")
	l.flags.BoolVar(&l.AllowCrossNamespace, "allow-cross-namespace", false, "let Helm Operator's valuesFrom read other namespaces")
	l.flags.Var(ui.Duration(&l.Timeout), "timeout", "how long a source may stay silent (default 20s)")
	return l
}

// newOneShot adds what commands that run once have besides.
func newOneShot() *local {
	l := newLocal()
	l.Once = true
	l.flags.StringVar(&l.DataDir, "data-dir", "", "the `directory` for clones and first-seen times (default: the user's cache directory)")
	l.flags.BoolVarP(&l.verbose, "verbose", "v", false, "log what the services do")
	return l
}

// newQuestion is for a command that decides nothing.
func newQuestion() *local {
	l := newOneShot()
	l.DryRun = true
	l.NoRounds = true
	return l
}

// onRelease sets up a command whose argument is a release, and which takes REPO as a flag.
func (a *app) onRelease(command *cobra.Command, l *local, act func(ctx context.Context, s *session, release string) error) *cobra.Command {
	repository := command.Flags().String("repo", "", "a directory, bare repository or git URL (default .); with --server, one of its `repositories`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if l.ShowSecrets && a.server != "" {
			return usageError{errors.New("--show-secrets never works through --server or PAWL_SERVER; run it on a checkout")}
		}
		var repositories []string
		if *repository != "" {
			repositories = []string{*repository}
		}
		return a.onRepository(command.Context(), l, repositories, func(ctx context.Context, s *session) error { return act(ctx, s, args[0]) })
	}
	l.addTo(command).ValidArgsFunction = cobra.NoFileCompletions
	cobra.CheckErr(command.MarkFlagDirname("repo"))
	return command
}

func (l *local) addTo(command *cobra.Command) *cobra.Command {
	command.Flags().AddFlagSet(l.flags)
	command.ValidArgsFunction = completeDirectories
	completeFrom(command, "policy", "patch", "minor", "major")
	cobra.CheckErr(errors.Join(command.MarkFlagFilename("config", "yaml", "yml"), command.MarkFlagDirname("data-dir")))
	return command
}

// onRepository does act on REPO: through the installation at --server, or else through
// services that last as long as the command.
func (a *app) onRepository(ctx context.Context, l *local, args []string, act action) error {
	if a.server == "" {
		l.Repositories = args
		return a.locally(ctx, l, act)
	}
	var misplaced error
	l.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			misplaced = usageError{fmt.Errorf("--%s has no effect on the installation at %s; drop it, or --server and PAWL_SERVER", flag.Name, a.server)}
		}
	})
	if misplaced != nil {
		return misplaced
	}
	return a.remotely(ctx, strings.Join(args, ""), act)
}

func (a *app) locally(ctx context.Context, l *local, act action) error {
	if l.verbose {
		l.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	}
	defer runtime.KeepAlive(paceCollector())
	pawl, err := embedded.StartCommand(ctx, l.Options, l.Command)
	if err != nil {
		return err
	}
	err = a.run(ctx, &session{Client: client.New(pawl.Conn()), local: true}, act)
	// A service that failed is the cause of whatever the client saw.
	return cmp.Or(pawl.Close(), plainly(err))
}

func (a *app) run(ctx context.Context, s *session, act action) error {
	s.progress = ui.NewProgress(a.stderr)
	defer s.progress.Clear()
	if a.deadline == 0 {
		return act(ctx, s)
	}
	ctx, cancel := context.WithTimeout(ctx, a.deadline)
	defer cancel()
	err := act(ctx, s)
	if err != nil && (ctx.Err() != nil || status.Code(err) == codes.DeadlineExceeded) {
		return fmt.Errorf("it had not ended after %s (--deadline); what it asked for may still happen", a.deadline)
	}
	return err
}

// plainly drops gRPC's wrapping from an error.
func plainly(err error) error {
	if s, fromGRPC := status.FromError(err); err != nil && fromGRPC {
		return errors.New(s.Message())
	}
	return err
}
