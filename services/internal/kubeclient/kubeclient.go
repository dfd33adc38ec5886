// Package kubeclient holds the Kubernetes client code that the scanner and git-committer share: loading a credential,
// and reading the labels and annotations of live objects.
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

// The rate limits are high because the scanner starts a watch for each input object, all at once.
const (
	requestsPerSecond = 100
	burst             = 300
)

// silenceClientGo turns off client-go's log. Everything that it would log is also returned as an error.
var silenceClientGo = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Config loads a client configuration. It reads the files at each call, so that credentials can be rotated. Unlike
// kubectl, it never falls back on another server.
func Config(access config.Access) (*rest.Config, error) {
	silenceClientGo()
	restConfig, err := load(access)
	if err != nil {
		return nil, err
	}
	restConfig.UserAgent = "pawl/" + buildinfo.Version()
	restConfig.QPS = requestsPerSecond
	restConfig.Burst = burst
	restConfig.WarningHandler = rest.NoWarnings{}
	// Setting a proxy function stops client-go from reusing a cached transport. A cached transport would keep using
	// the old CA or certificate for minutes after a rotation.
	if restConfig.Proxy == nil {
		restConfig.Proxy = http.ProxyFromEnvironment
	}
	return restConfig, nil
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
	loader := clientcmd.NewNonInteractiveClientConfig(*file, access.Context, &clientcmd.ConfigOverrides{}, nil)
	restConfig, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the kubeconfig has no current context, or names no server for it")
	}
	return restConfig, err
}
