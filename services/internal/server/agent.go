package server

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// Agent is the scanner as it runs inside a cluster. It has no Bus and no API, and returns once ctx ends.
type Agent func(ctx context.Context, env Env, cluster config.Cluster, conn *nats.Conn)

func (p *process) addScannerFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.allowCrossNamespace, "allow-cross-namespace", false, "let Helm Operator's valuesFrom read other namespaces")
	flags.StringVar(&p.cluster.Name, "cluster", "", "only observe the cluster of this `name`, and report to a hub over the bus")
	flags.StringVar(&p.cluster.Kubeconfig, "kubeconfig", "", "with --cluster, a kubeconfig `file` instead of the pod's service account")
	flags.StringVar(&p.cluster.Context, "context", "", "with --cluster, a kubeconfig context's `name`")
	flags.StringSliceVar(&p.cluster.Namespaces, "namespace", nil, "with --cluster, watch only this `namespace`; repeatable")
}

func (p *process) checkAgent() error {
	c := &p.cluster
	c.InCluster = c.Kubeconfig+c.Context == ""
	switch {
	case c.Name != "":
		return config.CheckClusterName(c.Name)
	case !c.InCluster || c.Namespaces != nil:
		return errors.New("--kubeconfig, --context and --namespace go with --cluster; a hub's clusters go in the --config file")
	}
	return nil
}
