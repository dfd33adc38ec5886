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

// Options configures Start. A field that is set overrides the configuration file.
type Options struct {
	// ConfigFile is the path of the service configuration. It may be empty.
	ConfigFile string
	// Repositories lists git URLs, bare repositories or directories. If neither this field nor the configuration file
	// names a repository, the working directory is used.
	Repositories []string
	// Branch is the branch to use in each of Repositories. Empty means the repository's default branch.
	Branch string
	// With lists further repositories of the same fleet. Each is read at its default branch.
	With []string
	// Policy is the chart policy for releases that have no policy.
	Policy string
	// Mirrors lists FROM=TO pairs. Each replaces the prefix FROM of a source's URL with TO.
	Mirrors []string
	// Interval is the time between scheduled scans.
	Interval time.Duration
	// Timeout is how long Pawl waits for a server that sends nothing.
	Timeout time.Duration
	// AllowCrossNamespace lets Helm Operator's valuesFrom read objects in other namespaces.
	AllowCrossNamespace bool

	// Once keeps the state in memory, and scans only when a scan is requested through the API.
	Once bool
	// DryRun makes decisions, and writes nothing.
	DryRun bool
	// Push pushes the commits that are made in a checkout.
	Push bool
	// NoCommit edits a checkout's files, and commits nothing.
	NoCommit bool
	// At is the time that decisions assume. Zero means now.
	At time.Time

	// DataDir is the directory for the state, clones and caches. It is required unless Once is set, in which case the
	// default is the user's cache directory.
	DataDir string
	// Listen is the address of the gRPC API. Empty opens no port.
	Listen string
	// HTTP is the address of the dashboard, webhooks, health checks and metrics. Empty opens no port.
	HTTP string
	// AllowUnauthenticated lets Listen and HTTP be addresses other than loopback although the configuration has no
	// credential for them. Anyone who can reach them may then read. Controls still need the generated token.
	AllowUnauthenticated bool
	// Logger receives the logs of all the services. If it is nil, they are discarded.
	Logger *slog.Logger

	command runmode.Command
}

// OptionError reports an invalid value in Options, or an invalid combination. Trying again does not help.
type OptionError struct{ message string }

func (e *OptionError) Error() string { return e.message }

// loadConfig reads the configuration file, and applies the options to it.
func (o Options) loadConfig() (*config.Config, error) {
	settings, err := config.Load(o.ConfigFile)
	if err != nil {
		return nil, err
	}
	isPrivateToCommand := o.Once && o.Listen == ""
	if (o.command.Adopt || o.command.Fix || o.command.ShowSecrets) && !isPrivateToCommand {
		return nil, &OptionError{"Adopt, Fix and ShowSecrets are only for a single command that opens no port"}
	}
	if err := o.applyClusters(settings); err != nil {
		return nil, err
	}
	if o.Policy != "" {
		if err := settings.Policy.UnmarshalText([]byte(o.Policy)); err != nil {
			return nil, &OptionError{"--policy: " + err.Error()}
		}
	}
	if err := o.applyMirrors(settings); err != nil {
		return nil, err
	}
	if o.AllowCrossNamespace {
		settings.AllowCrossNamespace = true
	}
	if o.Interval > 0 {
		settings.Interval = config.Duration(o.Interval)
	}
	if o.Timeout > 0 {
		settings.Network.Timeout = config.Duration(o.Timeout)
	}
	if err := o.applyRepositories(settings); err != nil {
		return nil, err
	}
	for _, url := range o.With {
		if url == "" {
			return nil, &OptionError{"--with needs a directory, a bare repository or a git URL"}
		}
		repository := config.Repository{URL: url, IsGiven: true}
		settings.Repositories = append(settings.Repositories, strictyaml.At[config.Repository]{Value: repository})
	}
	return settings, nil
}

// applyClusters drops the clusters for a command that does not observe them, and rejects agents in an installation.
func (o Options) applyClusters(settings *config.Config) error {
	if o.command.Unobserved {
		settings.Clusters = nil
	}
	for _, cluster := range settings.Clusters {
		if cluster.Value.Agent && !o.Once {
			return settings.ErrorAt(cluster.Line, "an agent needs a NATS server that it can reach, "+
				"but the NATS server of pawl up opens no port; run the four services with a separate NATS server")
		}
	}
	return nil
}

func (o Options) applyMirrors(settings *config.Config) error {
	for _, pair := range o.Mirrors {
		from, to, _ := strings.Cut(pair, "=")
		mirror := config.Mirror{From: from, To: to}
		if err := mirror.Check(); err != nil {
			return &OptionError{"--mirror: " + err.Error()}
		}
		settings.Mirrors = append(settings.Mirrors, strictyaml.At[config.Mirror]{Value: mirror})
	}
	return nil
}

// applyRepositories chooses the repositories of the options, or else those of the file, or else the working directory.
func (o Options) applyRepositories(settings *config.Config) error {
	urls := o.Repositories
	if len(urls) == 0 && len(settings.Repositories) > 0 {
		if o.Branch != "" {
			return &OptionError{"--branch goes with a repository named on the command line"}
		}
		return nil
	}
	if len(urls) == 0 {
		urls = []string{"."}
	}
	settings.Repositories = nil
	for _, url := range urls {
		repository := config.Repository{URL: url, Branch: o.Branch}
		settings.Repositories = append(settings.Repositories, strictyaml.At[config.Repository]{Value: repository})
	}
	return nil
}

// runMode returns how the services are to run, or an error if the options do not suit the repositories.
func (o Options) runMode(settings *config.Config) (runmode.Mode, error) {
	targets, err := settings.Targets()
	if err != nil {
		return runmode.Mode{}, err
	}
	checkout, err := o.checkoutMode(targets)
	if err != nil {
		return runmode.Mode{}, err
	}
	return runmode.Mode{
		Once:     o.Once,
		DryRun:   o.DryRun || settings.DryRun,
		At:       o.At,
		Checkout: checkout,
		Command:  o.command,
	}, nil
}

// checkoutMode returns how far a write to a directory goes.
func (o Options) checkoutMode(targets []config.Target) (runmode.Checkout, error) {
	if o.command.Fix && !o.DryRun {
		return runmode.EditOnly, requireDirectories("split or fix", targets)
	}
	if o.Push {
		if o.NoCommit || o.command.Adopt {
			return 0, &OptionError{"--push and --no-commit cannot go together"}
		}
		return runmode.CommitAndPush, nil
	}
	// A dry run of adopt edits nothing, so it also works on a repository that is not a directory.
	adoptEditsFiles := o.NoCommit || !o.DryRun
	if o.command.Adopt && adoptEditsFiles {
		return runmode.EditOnly, requireDirectories("adopt", targets)
	}
	if o.NoCommit {
		return runmode.EditOnly, requireDirectories("--no-commit", targets)
	}
	return runmode.CommitOnly, nil
}

// requireDirectories returns an error that names the option if any repository has no working tree.
func requireDirectories(option string, targets []config.Target) error {
	for _, target := range targets {
		if target.Directory == "" {
			url := target.Repository.GetUrl()
			return &OptionError{fmt.Sprintf("%s needs a directory, and %s has no files to edit", option, url)}
		}
	}
	return nil
}
