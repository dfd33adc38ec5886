// Package config is the services' own configuration: repositories, credentials and
// notifications. Update policy lives in git instead; see package policy.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Config is what all four services read. Each uses only its own part, and secrets
// are read when used, so one file can serve them all.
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
	Commit        Commit                      `yaml:"commit"`
	Forges        []strictyaml.At[Forge]      `yaml:"forges"`
	PullRequests  PullRequests                `yaml:"pullRequests"`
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

// Preflight bounds renders.
type Preflight struct {
	// CPU and Memory are for each one.
	CPU    Duration `yaml:"cpu"`
	Memory Bytes    `yaml:"memory"`
	// Workers is how many run at once; 0 is one for each core.
	Workers int `yaml:"workers"`
}

// Commit governs what Pawl's commits look like.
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

// Author is who commits are made by.
type Author struct {
	Name  string `yaml:"name"`
	Email string `yaml:"email"`
}

// DefaultAuthor makes the commits when nobody else is named.
var DefaultAuthor = Author{Name: "Pawl", Email: "pawl@localhost"}

// Addresses is where the notifier finds its siblings' APIs.
type Addresses struct {
	Scanner      string `yaml:"scanner"`
	PolicyEngine string `yaml:"policyEngine"`
	GitCommitter string `yaml:"gitCommitter"`
	// Token is what the notifier shows them, and what they take from it.
	Token Secret `yaml:"token"`
}

// Default is the configuration when there is no file.
func Default() *Config {
	config := &Config{
		Interval:      Duration(time.Minute),
		RoundTimeout:  Duration(10 * time.Second),
		ShutdownGrace: Duration(20 * time.Second),
		Network:       Network{Timeout: Duration(20 * time.Second), RequestsPerSecond: 50},
		Preflight:     Preflight{CPU: Duration(10 * time.Second), Memory: 512 << 20},
		PullRequests:  PullRequests{Limit: 10, BranchPrefix: "pawl", AwaitChecks: Duration(2 * time.Minute)},
		API:           API{Timeout: Duration(10 * time.Minute)},
		Bus:           Bus{URL: "nats://127.0.0.1:4222", Replicas: 1, LeaseTTL: Duration(10 * time.Second)},
		Services:      Addresses{Scanner: "127.0.0.1:7421", PolicyEngine: "127.0.0.1:7422", GitCommitter: "127.0.0.1:7423"},
	}
	if os.Getenv(SlackVariable) != "" {
		config.Slack.Value.Webhook.Env = SlackVariable
	}
	return config
}

// Load reads a configuration file over the defaults; "" gives just those.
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
	if fault := checkSplitValues(content); fault != nil {
		return config, config.Fault(fault.Line, fault.Message)
	}
	fromEnvironment := config.Slack.Value
	config.Slack.Value = Slack{}
	faults := strictyaml.Decode(content, config)
	if len(config.Destinations()) == 0 {
		config.Slack.Value = fromEnvironment
	}
	if len(faults) == 0 {
		config.anchorPaths(filepath.Dir(file))
		faults = config.check()
	}
	var errs []error
	for _, fault := range faults {
		errs = append(errs, config.Fault(fault.Line, fault.Message))
	}
	return config, errors.Join(errs...)
}

// Fault returns an error about one line of the file.
func (c *Config) Fault(line int, message string) error {
	return fmt.Errorf("%s:%d: %s", c.file, line, message)
}
