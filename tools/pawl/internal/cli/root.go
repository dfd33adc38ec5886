// Package cli implements the pawl command. Every subcommand is a gRPC client, either of a running installation or of
// services that it starts in its own process.
//
// Each subcommand has a file with an options struct that its flags fill, a function that builds the cobra command, and
// a run function that does the work. A subcommand that can start the services states its runMode in RunE.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const (
	exitFailed    = 1
	exitUsage     = 2
	exitUpdateDue = 3
)

// errUpdateDue makes pawl plan --exit-code exit with exitUpdateDue. It is not printed.
var errUpdateDue = errors.New("an update is due")

// usageError is an error in the command line. It makes the command exit with exitUsage.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app holds the output streams and the global flags.
type app struct {
	stdout, stderr io.Writer

	format   ui.Format
	server   string
	login    client.Options
	deadline time.Duration

	// isParsed is set once cobra has accepted the command line. Any error before that is a usage error.
	isParsed bool
}

// Main runs the command and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Stop catching signals after the first, so that a second interrupt ends the process at once.
	context.AfterFunc(ctx, stop)

	a := &app{stdout: stdout, stderr: stderr, format: ui.Table}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errUpdateDue):
		return exitUpdateDue
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	}
	a.printError(err)
	if !a.isUsageError(err) {
		return exitFailed
	}
	_, _ = fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	return exitUsage
}

// printError prints each line of an error, without credentials or control characters.
func (a *app) printError(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		line = text.Line(redact.Text(line))
		if line != "" {
			_, _ = fmt.Fprintln(a.stderr, "pawl:", line)
		}
	}
}

func (a *app) isUsageError(err error) bool {
	_, isUsage := errors.AsType[usageError](err)
	_, isBadOption := errors.AsType[*embedded.OptionError](err)
	return !a.isParsed || isUsage || isBadOption
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Keep the Helm releases of Flux and Argo CD up to date in git",
		Long: `Pawl watches chart repositories and image registries, and commits the newest version
that your policy allows. It keeps your files' comments and formatting. To start, run pawl init,
or put a policy on a HelmRelease, an Application or an ApplicationSet:

  metadata:
    annotations:
      pawl.dev/chart: "~1.4"
      pawl.dev/image.traefik: "~3.3"

A pin is the place in git that sets a version. A source is a chart repository or a registry.
An installation is a Pawl that keeps running, such as pawl up.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 an update is due (pawl plan --exit-code).`,
		Example: `  pawl plan                    # show the updates that are due in this directory
  pawl apply                   # commit them
  pawl up git@git.example:platform/fleet.git   # keep committing updates`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			a.isParsed = true
			if a.format == ui.GitHub && command.Name() != "lint" {
				return usageErrorf("-o github is for pawl lint")
			}
			return nil
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("pawl {{.Version}}\n")
	root.PersistentFlags().VarP(&a.format, "output", "o", "the output format: "+strings.Join(ui.Formats, ", "))
	a.addRemoteFlags(root.PersistentFlags())
	completeFlagWith(root, "output", ui.Formats...)

	addGroup(root, &cobra.Group{ID: "repository", Title: "On a repository:"},
		a.initCommand(),
		a.listCommand(),
		a.planCommand(),
		a.applyCommand(),
		a.upCommand(),
		a.valuesCommand(),
		a.diffCommand(),
		a.fixCommand(),
		a.splitCommand(),
		a.explainCommand(),
		a.checkCommand(),
		a.lintCommand(),
		a.adoptCommand(),
		a.quarantinesCommand(),
	)
	addGroup(root, &cobra.Group{ID: "installation", Title: "On a running installation:"},
		a.statusCommand(),
		a.historyCommand(),
		a.watchCommand(),
		a.scanCommand(),
		a.suspendCommand(),
		a.resumeCommand(),
		a.approveCommand(),
		a.rollbackCommand(),
	)
	root.AddCommand(a.notifyCommand(), a.schemaCommand(), a.versionCommand())
	return root
}

// addGroup adds commands to root under a heading of the help text.
func addGroup(root *cobra.Command, group *cobra.Group, commands ...*cobra.Command) {
	root.AddGroup(group)
	for _, command := range commands {
		command.GroupID = group.ID
		root.AddCommand(command)
	}
}

// completeFlagWith makes the shell complete a flag's value from a fixed list.
func completeFlagWith(command *cobra.Command, flag string, choices ...string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

func completeDirectories(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}
