// Package cli is the pawl command. Every command is a gRPC client, of a running
// installation or of services that it starts in memory.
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

// errUpdateDue is how plan --exit-code ends; it has nothing to print.
var errUpdateDue = errors.New("an update is due")

type usageError struct{ error }

// app is what all commands share.
type app struct {
	stdout, stderr io.Writer
	format         ui.Format
	server         string
	login          client.Options
	deadline       time.Duration
	// parsed is set once cobra has accepted the command line.
	parsed bool
}

// Main runs the command and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second interrupt ends the process at once.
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
	for line := range strings.SplitSeq(err.Error(), "\n") {
		line = text.Line(redact.Text(line))
		if line != "" {
			_, _ = fmt.Fprintln(stderr, "pawl:", line)
		}
	}
	_, isUsage := errors.AsType[usageError](err)
	_, isOption := errors.AsType[*embedded.OptionError](err)
	if a.parsed && !isUsage && !isOption {
		return exitFailed
	}
	_, _ = fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	return exitUsage
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Keep Flux HelmReleases up to date in git",
		Long: `Pawl watches chart repositories and image registries, and commits the newest version
that your policy allows, changing only the version's bytes. Put a policy on a HelmRelease:

  metadata:
    annotations:
      pawl.dev/chart: "~1.4"
      pawl.dev/image.traefik: "~3.3"

Exit codes: 0 done, 1 something failed, 2 wrong usage, 3 see plan --exit-code.`,
		Example: `  pawl plan                    # what is due in this directory
  pawl apply                   # commit it
  pawl up git@git.example:platform/fleet.git   # keep doing so`,
		Version: buildinfo.Version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			a.parsed = true
			if a.format == ui.GitHub && command.Name() != "lint" {
				return usageError{errors.New("-o github is for pawl lint")}
			}
			return nil
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("pawl {{.Version}}\n")
	root.PersistentFlags().VarP(&a.format, "output", "o", "how to print: "+strings.Join(ui.Formats, ", "))
	a.addRemoteFlags(root.PersistentFlags())
	completeFrom(root, "output", ui.Formats...)
	for _, group := range []struct {
		cobra.Group
		commands []*cobra.Command
	}{
		{cobra.Group{ID: "repository", Title: "On a repository:"}, []*cobra.Command{
			a.listCommand(), a.planCommand(), a.applyCommand(), a.upCommand(), a.valuesCommand(), a.diffCommand(), a.explainCommand(),
			a.checkCommand(), a.lintCommand(), a.adoptCommand(), a.quarantinesCommand(),
		}},
		{cobra.Group{ID: "installation", Title: "On a running installation:"}, []*cobra.Command{
			a.statusCommand(), a.historyCommand(), a.watchCommand(), a.scanCommand(), a.suspendCommand(), a.resumeCommand(), a.approveCommand(), a.rollbackCommand(),
		}},
	} {
		root.AddGroup(&group.Group)
		for _, command := range group.commands {
			command.GroupID = group.ID
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.notifyCommand(), a.schemaCommand(), a.versionCommand())
	return root
}

func completeFrom(command *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func completeDirectories(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func (a *app) printer() *ui.Printer { return ui.NewPrinter(a.stdout, a.format) }
