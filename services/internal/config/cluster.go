package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// defaultStaleAfter is how long a cluster may stay silent if its entry has no staleAfter.
	defaultStaleAfter = 2 * time.Minute
	// heartbeatsPerPeriod is how many times a connection is checked before its observation would become stale.
	heartbeatsPerPeriod = 4
)

// Cluster configures how Pawl observes one cluster, and what Pawl may write there.
type Cluster struct {
	// Name is the cluster's name in the inventory, as pawl list shows it.
	Name       string `yaml:"name"`
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	InCluster  bool   `yaml:"inCluster"`
	// Agent is true if a scanner runs inside the cluster and reports over the bus.
	Agent bool `yaml:"agent"`
	// AlertToken is the HMAC key of the Flux generic-hmac provider that sends the cluster's alerts.
	AlertToken Secret `yaml:"alertToken"`
	// Namespaces limits the watch to these namespaces. If it is empty, all namespaces are watched.
	Namespaces []string `yaml:"namespaces"`
	// ClusterSecrets lists the namespaces in which Argo CD's cluster Secrets are read. By default none is read.
	ClusterSecrets []string `yaml:"clusterSecrets"`
	StaleAfter     Duration `yaml:"staleAfter"`
	// Repository names the repository whose pawl.yaml governs the cluster's releases that are not in git.
	// The default is the first repository.
	Repository string `yaml:"repository"`
	Write      Write  `yaml:"write"`
}

// Write holds git-committer's credential for a cluster, and says which write-backs are turned on.
type Write struct {
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	InCluster  bool   `yaml:"inCluster"`
	Updates    bool   `yaml:"updates"`
	Status     bool   `yaml:"status"`
	Reconcile  bool   `yaml:"reconcile"`
}

// Access says how to connect to a Kubernetes API server. The zero value means that there is no access.
//
// The scanner hashes the printed form of an Access into an id on disk, so the fields must keep their order.
type Access struct {
	// Kubeconfig is the path of a kubeconfig file, or "" for kubectl's default files.
	Kubeconfig string
	// Context is the name of a context, or "" for the kubeconfig's current context.
	Context   string
	InCluster bool
}

// ReadAccess returns the access with which the scanner reads the cluster.
func (c Cluster) ReadAccess() Access {
	return Access{Kubeconfig: c.Kubeconfig, Context: c.Context, InCluster: c.InCluster}
}

// WriteAccess returns the access with which git-committer writes to the cluster. It is the scanner's access unless the
// write section has its own. A context there without a kubeconfig refers to the scanner's kubeconfig.
func (c Cluster) WriteAccess() Access {
	access := Access{Kubeconfig: c.Write.Kubeconfig, Context: c.Write.Context, InCluster: c.Write.InCluster}
	if access.Context != "" && access.Kubeconfig == "" {
		access.Kubeconfig = c.Kubeconfig
	}
	return cmp.Or(access, c.ReadAccess())
}

// Watch returns the way in which the cluster's observations arrive.
func (c Cluster) Watch() pawlv1.Watch {
	switch {
	case c.Agent:
		return pawlv1.Watch_WATCH_AGENT
	case c.AlertToken.IsSet():
		return pawlv1.Watch_WATCH_ALERTS
	}
	return pawlv1.Watch_WATCH_DIRECT
}

// Freshness returns how long an observation of the cluster stays fresh.
func (c Cluster) Freshness() time.Duration { return cmp.Or(c.StaleAfter.Std(), defaultStaleAfter) }

// Heartbeat returns the interval at which the connection to the cluster is checked.
func (c Cluster) Heartbeat() time.Duration { return c.Freshness() / heartbeatsPerPeriod }

var clusterName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// CheckClusterName returns an error if name cannot be part of a bus subject.
func CheckClusterName(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf(
			"%q is not a cluster's name; use letters, digits, - and _, with dots only between them", name)
	}
	return nil
}

func (c Cluster) validate() error {
	if c.Name == "" {
		return errors.New("a cluster needs its name; use the name that pawl list shows")
	}
	if err := c.validateWatch(); err != nil {
		return err
	}
	if err := c.validateWrite(); err != nil {
		return err
	}
	return CheckClusterName(c.Name)
}

func (c Cluster) validateWatch() error {
	usesKubeconfig := c.Kubeconfig != "" || c.Context != ""
	needsConnection := c.Write != Write{} || c.StaleAfter != 0
	switch {
	case countTrue(usesKubeconfig, c.InCluster, c.Agent, c.AlertToken.IsSet()) != 1:
		return fmt.Errorf(
			"cluster %s needs exactly one of: context or kubeconfig, inCluster, agent, alertToken", c.Name)
	case c.Namespaces != nil && c.Watch() != pawlv1.Watch_WATCH_DIRECT:
		return errors.New("namespaces applies only to a cluster that the scanner connects to; " +
			"remove it, and for an agent pass --namespace instead")
	case slices.ContainsFunc(c.Namespaces, isInvalidNamespace):
		return errors.New("namespaces must list exact names, not patterns; leave it out to watch all namespaces")
	case c.ClusterSecrets != nil && c.Watch() != pawlv1.Watch_WATCH_DIRECT:
		return errors.New("clusterSecrets applies only to a cluster that the scanner connects to; " +
			"remove it, and for an agent pass --cluster-secrets instead")
	case slices.ContainsFunc(c.ClusterSecrets, isInvalidNamespace):
		return errors.New("clusterSecrets must list the exact names of the namespaces that Argo CD runs in")
	case c.AlertToken.IsSet() && needsConnection:
		return errors.New("write and staleAfter do not work with alertToken, because alerts carry too little " +
			"information; remove them, or observe the cluster with context or agent")
	case c.StaleAfter != 0 && c.StaleAfter.Std() < time.Second:
		return errors.New("staleAfter must be at least 1s")
	}
	return nil
}

func (c Cluster) validateWrite() error {
	usesKubeconfig := c.Write.Kubeconfig != "" || c.Write.Context != ""
	isEnabled := c.Write.Updates || c.Write.Status || c.Write.Reconcile
	switch {
	case c.Write.InCluster && usesKubeconfig:
		return errors.New("write cannot have inCluster together with context or kubeconfig; remove one of them")
	case !isEnabled && c.Write != Write{}:
		return errors.New("write turns nothing on; set updates, status or reconcile to true")
	case isEnabled && c.WriteAccess() == Access{}:
		return fmt.Errorf("git-committer needs a credential to write to cluster %s; "+
			"set write.context or write.kubeconfig", c.Name)
	}
	return nil
}

// CheckNamespaces returns an error if a name cannot be a namespace's.
func CheckNamespaces(names []string) error {
	if i := slices.IndexFunc(names, isInvalidNamespace); i >= 0 {
		return fmt.Errorf("%q is not the name of a namespace", names[i])
	}
	return nil
}

func isInvalidNamespace(name string) bool { return validation.IsDNS1123Label(name) != nil }

func countTrue(conditions ...bool) int {
	count := 0
	for _, condition := range conditions {
		if condition {
			count++
		}
	}
	return count
}

// Cluster returns the cluster of that name, or the zero value.
func (c *Config) Cluster(name string) Cluster {
	for _, entry := range c.Clusters {
		if entry.Value.Name == name {
			return entry.Value
		}
	}
	return Cluster{}
}
