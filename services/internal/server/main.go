package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/gcpace"
	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/services/internal/config"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Agent runs the scanner inside a cluster, where it only observes that cluster and reports to the main installation.
// Its Env has no Bus and no Listeners. It returns once ctx ends.
type Agent func(ctx context.Context, env Env, cluster config.Cluster, conn *nats.Conn)

// commandLine holds the flags of a service's binary.
type commandLine struct {
	configFile           string
	natsURL              string
	apiAddress           string
	httpAddress          string
	dataDir              string
	allowUnauthenticated bool
	printVersion         bool
	logging              logging.Settings

	// Only the scanner has the remaining flags.
	allowCrossNamespace bool
	// cluster is the cluster that an agent observes.
	cluster config.Cluster
}

// Main runs one service as a process of its own. On an error it exits with a non-zero code. agent is nil except for
// the scanner.
func Main(name Name, defaultAPIAddress string, run Run, agent Agent) {
	var args commandLine
	flags := pflag.NewFlagSet(name.program(), pflag.ContinueOnError)
	args.addFlags(flags, defaultAPIAddress)
	if agent != nil {
		args.addScannerFlags(flags)
	}
	flags.BoolVar(&args.printVersion, "version", false, "print the version")

	parseErr := args.parse(flags, os.Args[1:])
	if errors.Is(parseErr, pflag.ErrHelp) {
		return
	}
	log, logErr := args.logging.New(os.Stderr)
	if err := cmp.Or(parseErr, logErr); err != nil {
		exit(name, err, exitUsage)
	}
	if args.printVersion {
		fmt.Printf("%s %s\n", name.program(), buildinfo.Version())
		return
	}
	go gcpace.Run(context.Background())
	p := process{name: name, service: run, agent: agent, args: args}
	if err := p.run(log.With("service", name)); err != nil {
		exit(name, err, exitFailure)
	}
}

func exit(name Name, err error, code int) {
	fmt.Fprintf(os.Stderr, "%s: %v\n", name.program(), err)
	os.Exit(code)
}

func (c *commandLine) addFlags(flags *pflag.FlagSet, defaultAPIAddress string) {
	flags.StringVar(&c.configFile, "config", os.Getenv("PAWL_CONFIG"), "the service configuration `file`")
	flags.StringVar(&c.natsURL, "nats", "", "the NATS server's `URL`, instead of bus.url in the configuration")
	flags.StringVar(&c.apiAddress, "listen", defaultAPIAddress, "the `address` of the gRPC API")
	flags.StringVar(&c.httpAddress, "http", "",
		"an `address` for /healthz, /readyz, /metrics, the scanner's webhooks and the notifier's dashboard")
	flags.StringVar(&c.dataDir, "data-dir", "",
		"a `directory` for clones and caches (default: under the user's cache directory)")
	flags.BoolVar(&c.allowUnauthenticated, "allow-unauthenticated", false,
		"let anyone read beyond loopback, with no credential configured")
	c.logging.AddFlags(flags)
}

func (c *commandLine) addScannerFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.allowCrossNamespace, "allow-cross-namespace", false,
		"let Helm Operator's valuesFrom read other namespaces")
	flags.StringVar(&c.cluster.Name, "cluster", "",
		"only observe the cluster of this `name`, and report to the main installation over the bus")
	flags.StringVar(&c.cluster.Kubeconfig, "kubeconfig", "",
		"with --cluster, a kubeconfig `file` instead of the pod's service account")
	flags.StringVar(&c.cluster.Context, "context", "", "with --cluster, a kubeconfig context's `name`")
	flags.StringSliceVar(&c.cluster.Namespaces, "namespace", nil,
		"with --cluster, watch only this `namespace`; repeatable")
	flags.StringSliceVar(&c.cluster.ClusterSecrets, "cluster-secrets", nil,
		"with --cluster, read Argo CD's cluster Secrets in this `namespace`; repeatable")
}

// parse parses the arguments into c, whose flags must have been added to flags, and checks that they go together.
func (c *commandLine) parse(flags *pflag.FlagSet, arguments []string) error {
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; repositories go in the --config file", flags.Arg(0))
	}
	c.cluster.InCluster = c.cluster.Kubeconfig == "" && c.cluster.Context == ""
	if c.isAgent() {
		return errors.Join(config.CheckClusterName(c.cluster.Name), config.CheckNamespaces(c.cluster.ClusterSecrets))
	}
	if c.cluster.ClusterSecrets != nil {
		return errors.New("--cluster-secrets goes with --cluster; in the --config file, give a cluster clusterSecrets")
	}
	if !c.cluster.InCluster || c.cluster.Namespaces != nil {
		return errors.New("--kubeconfig, --context and --namespace go with --cluster; " +
			"the main installation's clusters go in the --config file")
	}
	return nil
}

// isAgent reports whether the flags ask for an Agent in place of the service.
func (c *commandLine) isAgent() bool { return c.cluster.Name != "" }

// CacheDir returns Pawl's folder in the user's cache directory, or if that cannot be created, in the temporary
// directory.
func CacheDir() string {
	if userDir, err := os.UserCacheDir(); err == nil {
		dir := filepath.Join(userDir, "pawl")
		if err := os.MkdirAll(dir, 0o700); err == nil {
			return dir
		}
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("pawl-%d", os.Getuid()))
}
