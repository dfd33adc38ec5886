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
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// defaultStaleAfter is how long a cluster may stay silent, unless its entry says otherwise.
const defaultStaleAfter = 2 * time.Minute

// Cluster says how Pawl learns what one cluster runs, and what it may write there.
type Cluster struct {
	// Name is as pawl list shows it.
	Name       string `yaml:"name"`
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	InCluster  bool   `yaml:"inCluster"`
	// Agent is true if a scanner inside it reports over the bus.
	Agent bool `yaml:"agent"`
	// AlertToken is the key of its generic-hmac provider.
	AlertToken Secret `yaml:"alertToken"`
	// Namespaces are those to watch; none is all.
	Namespaces []string `yaml:"namespaces"`
	StaleAfter Duration `yaml:"staleAfter"`
	// Repository names the one whose pawl.yaml governs the releases that are not in git; by default the first.
	Repository string `yaml:"repository"`
	Write      Write  `yaml:"write"`
}

// Write is git-committer's credential for a cluster, and the write-backs that are turned on.
type Write struct {
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	InCluster  bool   `yaml:"inCluster"`
	Updates    bool   `yaml:"updates"`
	Status     bool   `yaml:"status"`
	Reconcile  bool   `yaml:"reconcile"`
}

// Access is a way to an API server. The zero value is none.
type Access struct {
	// Kubeconfig is empty for the usual files, and Context for the file's current one.
	Kubeconfig, Context string
	InCluster           bool
}

// Reader returns the scanner's access.
func (c Cluster) Reader() Access { return Access{c.Kubeconfig, c.Context, c.InCluster} }

// Writer returns git-committer's, which is the scanner's unless it has one of its own.
func (c Cluster) Writer() Access {
	own := Access{c.Write.Kubeconfig, c.Write.Context, c.Write.InCluster}
	if own.Context != "" {
		own.Kubeconfig = cmp.Or(own.Kubeconfig, c.Kubeconfig)
	}
	return cmp.Or(own, c.Reader())
}

// Watch says which way its observations come.
func (c Cluster) Watch() pawlv1.Watch {
	switch {
	case c.Agent:
		return pawlv1.Watch_WATCH_AGENT
	case c.AlertToken.IsSet():
		return pawlv1.Watch_WATCH_ALERTS
	}
	return pawlv1.Watch_WATCH_DIRECT
}

// Freshness is how long one of its observations lasts.
func (c Cluster) Freshness() time.Duration { return cmp.Or(c.StaleAfter.Std(), defaultStaleAfter) }

// Heartbeat is how often it is asked whether it is still there.
func (c Cluster) Heartbeat() time.Duration { return c.Freshness() / 4 }

var clusterName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// CheckClusterName refuses what cannot be part of a bus subject.
func CheckClusterName(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf("%q is not a cluster's name, which has letters, digits, - and _, and dots between them", name)
	}
	return nil
}

func (c Cluster) check() error {
	ways := slices.DeleteFunc([]bool{c.Kubeconfig+c.Context != "", c.InCluster, c.Agent, c.AlertToken.IsSet()}, func(isSet bool) bool { return !isSet })
	writes := c.Write.Updates || c.Write.Status || c.Write.Reconcile
	switch {
	case c.Name == "":
		return errors.New("a cluster needs its name, as pawl list shows it")
	case len(ways) != 1:
		return fmt.Errorf("cluster %s needs exactly one of: context or kubeconfig, inCluster, agent, alertToken", c.Name)
	case c.Namespaces != nil && c.Watch() != pawlv1.Watch_WATCH_DIRECT:
		return errors.New("namespaces is for a cluster that the scanner connects to; an agent takes --namespace")
	case slices.ContainsFunc(c.Namespaces, func(name string) bool { return validation.IsDNS1123Label(name) != nil }):
		return errors.New("namespaces takes names, and no patterns; leave it out to watch all")
	case c.AlertToken.IsSet() && (c.Write != Write{} || c.StaleAfter != 0):
		return errors.New("write and staleAfter need a cluster that is watched, and alerts tell too little; use context or agent")
	case c.StaleAfter != 0 && c.StaleAfter.Std() < time.Second:
		return errors.New("staleAfter must be at least 1s")
	case c.Write.InCluster && c.Write.Kubeconfig+c.Write.Context != "":
		return errors.New("write takes inCluster, or context and kubeconfig, not both")
	case !writes && c.Write != Write{}:
		return errors.New("write turns nothing on; set updates, status or reconcile to true")
	case writes && c.Writer() == Access{}:
		return fmt.Errorf("git-committer needs a credential to write to cluster %s; give write a context or a kubeconfig", c.Name)
	}
	return CheckClusterName(c.Name)
}

// Cluster returns the entry of that name, or the zero value.
func (c *Config) Cluster(name string) Cluster {
	if i := slices.IndexFunc(c.Clusters, func(each strictyaml.At[Cluster]) bool { return each.Value.Name == name }); i >= 0 {
		return c.Clusters[i].Value
	}
	return Cluster{}
}
