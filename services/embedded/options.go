package embedded

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Options configures Start. Whatever is set here overrides the configuration file.
type Options struct {
	// ConfigFile is the service configuration, if there is one.
	ConfigFile string
	// Repositories are URLs, bare repositories or directories. With none here or in
	// the file, the working directory is used.
	Repositories []string
	// Branch is the branch of each of Repositories; empty means its default one.
	Branch string
	// Policy is the chart policy for releases that have none.
	Policy string
	// Mirrors are FROM=TO pairs that rewrite a source URL's prefix.
	Mirrors []string
	// Interval is the time between scheduled scans.
	Interval time.Duration
	// Timeout is how long a server may stay silent.
	Timeout time.Duration
	// AllowCrossNamespace lets Helm Operator's valuesFrom read other namespaces.
	AllowCrossNamespace bool

	// Once keeps the state in memory and scans only when asked through the API.
	Once bool
	// DryRun judges, and writes nothing.
	DryRun bool
	// Push pushes what is committed in a checkout; NoCommit only edits its files.
	Push, NoCommit bool
	// At is the time that judging assumes; zero means now.
	At time.Time

	// DataDir holds the state, clones and caches. It is required unless Once is set,
	// when it defaults to the user's cache directory.
	DataDir string
	// Listen and HTTP are the addresses of the gRPC API, and of the dashboard, webhooks, health and metrics.
	// Empty opens no port.
	Listen, HTTP string
	// AllowUnauthenticated lets those be other than loopback, although the configuration has no credential for them.
	// Anyone there may then read. Controls still need the generated token.
	AllowUnauthenticated bool
	// Logger may be nil.
	Logger *slog.Logger

	command runmode.Command
}

// OptionError means that an option is invalid, whatever the state of the world.
type OptionError struct{ message string }

func (e *OptionError) Error() string { return e.message }

func (o Options) config() (*config.Config, error) {
	settings, err := config.Load(o.ConfigFile)
	if err != nil {
		return nil, err
	}
	settings.AllowCrossNamespace = settings.AllowCrossNamespace || o.AllowCrossNamespace
	if (o.command.Adopt || o.command.ShowSecrets) && (!o.Once || o.Listen != "") {
		return nil, &OptionError{"Adopt and ShowSecrets are only for a single command that opens no port"}
	}
	if err := o.setClusters(settings); err != nil {
		return nil, err
	}
	if o.Policy != "" {
		if err := settings.Policy.UnmarshalText([]byte(o.Policy)); err != nil {
			return nil, &OptionError{"--policy: " + err.Error()}
		}
	}
	for _, written := range o.Mirrors {
		from, to, _ := strings.Cut(written, "=")
		mirror := config.Mirror{From: from, To: to}
		if err := mirror.Check(); err != nil {
			return nil, &OptionError{"--mirror: " + err.Error()}
		}
		settings.Mirrors = append(settings.Mirrors, strictyaml.At[config.Mirror]{Value: mirror})
	}
	if o.Interval > 0 {
		settings.Interval = config.Duration(o.Interval)
	}
	if o.Timeout > 0 {
		settings.Network.Timeout = config.Duration(o.Timeout)
	}
	if err := o.setRepositories(settings); err != nil {
		return nil, err
	}
	return settings, nil
}

func (o Options) setClusters(settings *config.Config) error {
	if o.command.Unobserved {
		settings.Clusters = nil
	}
	for _, cluster := range settings.Clusters {
		if cluster.Value.Agent && !o.Once {
			return settings.Fault(cluster.Line, "an agent needs a NATS server that it can reach, and that of pawl up has no port; run the four services on one of their own")
		}
	}
	return nil
}

func (o Options) setRepositories(settings *config.Config) error {
	names := o.Repositories
	switch {
	case len(names) > 0:
	case len(settings.Repositories) == 0:
		names = []string{"."}
	case o.Branch != "":
		return &OptionError{"--branch goes with a repository named on the command line"}
	default:
		return nil
	}
	settings.Repositories = nil
	for _, name := range names {
		settings.Repositories = append(settings.Repositories, strictyaml.At[config.Repository]{Value: config.Repository{URL: name, Branch: o.Branch}})
	}
	return nil
}

// mode returns how the services are to run, or an error if the options do not suit the repositories.
func (o Options) mode(settings *config.Config) (runmode.Mode, error) {
	mode := runmode.Mode{Once: o.Once, DryRun: o.DryRun || settings.DryRun, At: o.At, Command: o.command}
	targets, err := settings.Targets()
	switch {
	case err != nil:
		return mode, err
	case o.Push && (o.NoCommit || mode.Adopt):
		return mode, &OptionError{"--push and --no-commit cannot go together"}
	case o.Push:
		mode.Checkout = runmode.CommitAndPush
	case mode.Adopt && (o.NoCommit || !o.DryRun):
		mode.Checkout = runmode.EditOnly
		return mode, requireDirectories("adopt", targets)
	case o.NoCommit:
		mode.Checkout = runmode.EditOnly
		return mode, requireDirectories("--no-commit", targets)
	}
	return mode, nil
}

func requireDirectories(option string, targets []config.Target) error {
	for _, target := range targets {
		if target.Directory == "" {
			url := target.Repository.GetUrl()
			return &OptionError{fmt.Sprintf("%s needs a directory, and %s has no files to edit", option, url)}
		}
	}
	return nil
}
