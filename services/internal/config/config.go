// Package config loads and validates the services' configuration file, which names repositories, clusters,
// credentials and notifications. Update policy is not part of it: that lives in git, and package policy reads it.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Config is the configuration of all four services. One file can serve them all, because each service uses only its
// own part, and a secret is read only when it is used. docs/configuration.md describes the keys.
type Config struct {
	Version       strictyaml.At[int]          `yaml:"version"`
	Repositories  []strictyaml.At[Repository] `yaml:"repositories"`
	Clusters      []strictyaml.At[Cluster]    `yaml:"clusters"`
	Interval      Duration                    `yaml:"interval"`
	RoundTimeout  Duration                    `yaml:"roundTimeout"`
	ShutdownGrace Duration                    `yaml:"shutdownGrace"`
	StandInKey    Secret                      `yaml:"standInKey"`
	Policy        ChartPolicy                 `yaml:"policy"`
	DryRun        bool                        `yaml:"dryRun"`
	Mirrors       []strictyaml.At[Mirror]     `yaml:"mirrors"`
	Credentials   []strictyaml.At[Credential] `yaml:"credentials"`
	Network       Network                     `yaml:"network"`
	Preflight     Preflight                   `yaml:"preflight"`
	Sigstore      strictyaml.At[Sigstore]     `yaml:"sigstore"`
	Commit        Commit                      `yaml:"commit"`
	Forges        []strictyaml.At[Forge]      `yaml:"forges"`
	PullRequests  PullRequests                `yaml:"pullRequests"`
	Issue         Issue                       `yaml:"issue"`
	ReleaseNotes  ReleaseNotes                `yaml:"releaseNotes"`
	Webhooks      []strictyaml.At[Webhook]    `yaml:"webhooks"`
	Slack         strictyaml.At[Slack]        `yaml:"slack"`
	Dashboard     Dashboard                   `yaml:"dashboard"`
	API           API                         `yaml:"api"`
	Bus           Bus                         `yaml:"bus"`
	Services      Addresses                   `yaml:"services"`

	Notifications []strictyaml.At[Destination] `yaml:"notifications"`

	AllowCrossNamespace bool `yaml:"allowCrossNamespace"`

	// file is the path that the configuration was read from.
	file string
}

// LookUpImagesVariable is the environment variable that, if it is "false", turns the default of
// Preflight.LookUpImages off. It serves a single command, which may have no configuration file.
const LookUpImagesVariable = "PAWL_LOOK_UP_IMAGES"

// Preflight limits what rendering may use, and what its checks may ask of registries.
type Preflight struct {
	// CPU and Memory are the limits for one render.
	CPU    Duration `yaml:"cpu"`
	Memory Bytes    `yaml:"memory"`
	// TotalCPU is the limit for all the renders and checks of one release's preflight. If it is unset, the limit is
	// a multiple of CPU.
	TotalCPU Duration `yaml:"totalCPU"`
	// Workers is how many renders run at once. With 0, there is one worker for each core.
	Workers int `yaml:"workers"`
	// LookUpImages has preflight ask registries for the images that an upgrade changes.
	LookUpImages bool `yaml:"lookUpImages"`
}

// Commit configures the author, message and signature of Pawl's commits.
type Commit struct {
	Author   Author                 `yaml:"author"`
	Template strictyaml.At[string]  `yaml:"template"`
	Signing  strictyaml.At[Signing] `yaml:"signing"`
}

// Signing is the private key, SSH or OpenPGP, that commits are signed with.
type Signing struct {
	Key        Secret `yaml:"key"`
	Passphrase Secret `yaml:"passphrase"`
}

// Author is the author of a commit.
type Author struct {
	Name  string `yaml:"name"`
	Email string `yaml:"email"`
}

// DefaultAuthor is the author of Pawl's commits unless another author is configured.
var DefaultAuthor = Author{Name: "Pawl", Email: "pawl@localhost"}

// Dashboard configures links to the dashboard.
type Dashboard struct {
	URL WebAddress `yaml:"url"`
}

// Addresses tells the notifier where the APIs of the other three services are.
type Addresses struct {
	Scanner      string `yaml:"scanner"`
	PolicyEngine string `yaml:"policyEngine"`
	GitCommitter string `yaml:"gitCommitter"`
	// Token is the bearer token that the notifier presents, and that the other services accept.
	Token Secret `yaml:"token"`
}

// Default returns the configuration that applies when there is no file.
func Default() *Config {
	config := &Config{
		Interval:      Duration(time.Minute),
		RoundTimeout:  Duration(10 * time.Second),
		ShutdownGrace: Duration(20 * time.Second),
		Network:       Network{Timeout: Duration(20 * time.Second), RequestsPerSecond: 50},
		Preflight:     Preflight{CPU: Duration(10 * time.Second), Memory: 512 << 20},
		PullRequests:  PullRequests{Limit: 10, BranchPrefix: "pawl", AwaitChecks: Duration(2 * time.Minute)},
		Issue:         Issue{Enabled: true},
		API:           API{Timeout: Duration(10 * time.Minute)},
		Bus:           Bus{URL: "nats://127.0.0.1:4222", Replicas: 1, LeaseTTL: Duration(10 * time.Second)},
		Services: Addresses{
			Scanner:      "127.0.0.1:7421",
			PolicyEngine: "127.0.0.1:7422",
			GitCommitter: "127.0.0.1:7423",
		},
	}
	config.Preflight.LookUpImages = os.Getenv(LookUpImagesVariable) != "false"
	config.ReleaseNotes.Enabled = os.Getenv(ReleaseNotesVariable) != "false"
	if os.Getenv(SlackVariable) != "" {
		config.Slack.Value.Webhook.Env = SlackVariable
	}
	return config
}

// Load reads a configuration file on top of the defaults. If file is "", it returns the defaults.
// The error lists every mistake in the file, each with its line.
func Load(file string) (*Config, error) {
	config := Default()
	if file == "" {
		return config, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	config.file = file
	var errs []error
	for _, lineErr := range config.decode(content) {
		errs = append(errs, config.ErrorAt(lineErr.Line, lineErr.Message))
	}
	return config, errors.Join(errs...)
}

// decode fills the configuration from the content of its file, and validates the result.
func (c *Config) decode(content []byte) lineErrors {
	if err := checkUnquotedValues(content); err != nil {
		return lineErrors{err}
	}
	// The webhook in SlackVariable counts only if the file has no destination.
	slackFromEnvironment := c.Slack.Value
	c.Slack.Value = Slack{}
	errs := strictyaml.Decode(content, c)
	if len(c.Destinations()) == 0 {
		c.Slack.Value = slackFromEnvironment
	}
	if len(errs) > 0 {
		return errs
	}
	c.resolvePaths(filepath.Dir(c.file))
	return c.validate()
}

// ErrorAt returns an error about one line of the configuration file, in the form "file:line: message".
func (c *Config) ErrorAt(line int, message string) error {
	return fmt.Errorf("%s:%d: %s", c.file, line, message)
}
