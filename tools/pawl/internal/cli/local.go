package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// These paragraphs end the help texts of the commands that take REPO or RELEASE.
const (
	repoHelp = `

REPO is a directory (the default is .), a bare repository or a git URL.
With --server it is the name or URL of one of the installation's repositories.`

	releaseHelp = `

RELEASE is NAME or NAMESPACE/NAME.`
)

// runMode says how the services run when a command starts them for a single run. See runmode.Mode and
// embedded.Options for the meaning of the fields.
type runMode struct {
	dryRun   bool
	push     bool
	noCommit bool
	at       time.Time
	command  runmode.Command
}

// localOptions configures the services that a command starts in its own process.
type localOptions struct {
	// services has the settings that do not belong to the run mode.
	services embedded.Options
	verbose  bool
	// flags has every flag that applies only to services in this process, and is therefore an error with --server.
	// A command adds its own such flags before it calls addFlagsTo.
	flags *pflag.FlagSet
}

// newLocalOptions defines the flags that pawl up shares with the commands that run once.
func newLocalOptions() *localOptions {
	o := &localOptions{flags: pflag.NewFlagSet("local", pflag.ContinueOnError)}
	o.flags.StringVar(&o.services.ConfigFile, "config", os.Getenv("PAWL_CONFIG"),
		"the service configuration `file`, with repositories, credentials and notifications (PAWL_CONFIG)")
	o.flags.StringVar(&o.services.Branch, "branch", "",
		"the branch to use if REPO is a URL or a bare repository (default: its default branch)")
	o.flags.StringArrayVar(&o.services.With, "with", nil,
		"a further `repository` of the same fleet: a directory, bare repository or git URL; may be repeated")
	o.flags.StringVar(&o.services.Policy, "policy", "",
		"the chart policy for releases that have no policy: a version `range`, patch, minor or major")
	o.flags.StringArrayVar(&o.services.Mirrors, "mirror", nil,
		"fetch from a mirror: `FROM=TO` replaces the prefix FROM of a source's URL with TO; may be repeated")
	o.flags.BoolVar(&o.services.AllowCrossNamespace, "allow-cross-namespace", false,
		"let Helm Operator's valuesFrom read objects in other namespaces")
	o.flags.Var(ui.DurationFlag(&o.services.Timeout), "timeout",
		"give up on a server that sends nothing for this long (default 20s)")
	return o
}

// newSingleRunOptions defines the flags of the commands that run once.
func newSingleRunOptions() *localOptions {
	o := newLocalOptions()
	o.flags.StringVar(&o.services.DataDir, "data-dir", "",
		"the `directory` for clones, caches and the times when versions were first seen "+
			"(default: the user's cache directory)")
	o.flags.BoolVarP(&o.verbose, "verbose", "v", false, "print the services' logs to standard error")
	return o
}

func (o *localOptions) addAtFlag(at *time.Time) {
	o.flags.Var(ui.TimeFlag(at), "at", "decide as if it were this time, given in RFC 3339 (default: now)")
}

func (o *localOptions) addPushFlag(push *bool) {
	o.flags.BoolVar(push, "push", false, "in a checkout, also push the commits and open pull requests")
}

// addFlagsTo adds the flags and their shell completions to a command.
func (o *localOptions) addFlagsTo(command *cobra.Command) {
	command.Flags().AddFlagSet(o.flags)
	completeFlagWith(command, "policy", "patch", "minor", "major")
	cobra.CheckErr(command.MarkFlagFilename("config", "yaml", "yml"))
	cobra.CheckErr(command.MarkFlagDirname("data-dir"))
	cobra.CheckErr(command.MarkFlagDirname("with"))
}

// changedFlag returns the name of a flag that the command line sets, or "" if it sets none of them.
func (o *localOptions) changedFlag() string {
	name := ""
	o.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// repoFlag is the --repo flag of a command whose argument is a release and not a repository.
type repoFlag string

func (r *repoFlag) addTo(command *cobra.Command) {
	command.Flags().StringVar((*string)(r), "repo", "",
		"the `repository` to read: a directory, bare repository or git URL (default .); "+
			"with --server, one of the installation's repositories")
	cobra.CheckErr(command.MarkFlagDirname("repo"))
}

// asArgs returns the flag's value in the form of a REPO argument.
func (r *repoFlag) asArgs() []string {
	if *r == "" {
		return nil
	}
	return []string{string(*r)}
}

// runOnRepository runs a command that works on a repository. repoArgs has the REPO argument, or is empty. If --server
// is set, the command uses that installation, and mode does not apply. Otherwise it starts the services in that mode.
func (a *app) runOnRepository(
	ctx context.Context, options *localOptions, mode runMode, repoArgs []string, run runFunc,
) error {
	if a.server == "" {
		return a.runLocally(ctx, options, mode, repoArgs, run)
	}
	if flag := options.changedFlag(); flag != "" {
		return usageErrorf("--%s has no effect on the installation at %s; "+
			"remove the flag, or run without --server and PAWL_SERVER", flag, a.server)
	}
	return a.runOnInstallation(ctx, optionalArg(repoArgs), run)
}

// runLocally starts the services in this process, runs a command against them, and stops them.
func (a *app) runLocally(
	ctx context.Context, options *localOptions, mode runMode, repositories []string, run runFunc,
) error {
	services := options.services
	services.Repositories = repositories
	services.Once = true
	services.DryRun = mode.dryRun
	services.Push = mode.push
	services.NoCommit = mode.noCommit
	services.At = mode.at
	if options.verbose {
		services.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	}

	pawl, err := embedded.StartCommand(ctx, services, mode.command)
	if err != nil {
		return err
	}
	s := a.newSession(client.New(pawl.Conn()))
	s.isLocal = true
	runErr := a.runSession(ctx, s, run)
	// If a service failed, that failure is the cause of whatever error the command saw.
	if err := pawl.Close(); err != nil {
		return err
	}
	return stripGRPCStatus(runErr)
}

// optionalArg returns the first argument, or "" if there is none.
func optionalArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
