// Package kubeclient connects to API servers, for the scanner and git-committer.
package kubeclient

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// An observer starts a watch for each input, all at once.
const (
	requestsPerSecond = 100
	burst             = 300
)

// Whatever client-go would log comes back as an error too.
var silenceLibrary = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Config reads a credential as it is now. It never falls back on another server, as kubectl's loader would.
func Config(access config.Access) (*rest.Config, error) {
	silenceLibrary()
	settings, err := load(access)
	if err != nil {
		return nil, err
	}
	settings.UserAgent = "pawl/" + buildinfo.Version()
	settings.QPS = requestsPerSecond
	settings.Burst = burst
	settings.WarningHandler = rest.NoWarnings{}
	// With a proxy function, client-go reuses no earlier transport, which would hold on to a rotated CA or certificate for minutes.
	if settings.Proxy == nil {
		settings.Proxy = http.ProxyFromEnvironment
	}
	return settings, nil
}

func load(access config.Access) (*rest.Config, error) {
	if access.InCluster {
		return rest.InClusterConfig()
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = access.Kubeconfig
	rules.MigrationRules = nil
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	settings, err := clientcmd.NewNonInteractiveClientConfig(*file, access.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the kubeconfig has no current context, or names no server for it")
	}
	return settings, err
}
