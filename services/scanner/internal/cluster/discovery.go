package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// rediscoveryInterval catches the changes that no watch announces: aggregated APIs, and CustomResourceDefinitions that
// Pawl may not watch.
const rediscoveryInterval = 10 * time.Minute

var (
	errNotReady    = errors.New("its API server is not ready")
	errNoAPIServer = errors.New("its address does not answer as an API server")
)

// serverInfo is the API server's version, and the APIs that it serves.
type serverInfo struct {
	version string
	// apis are written as GROUP/VERSION and GROUP/VERSION/KIND, and sorted.
	apis    []string
	watched []watchedKind
	// crdChanges is how many changes the watcher of CustomResourceDefinitions had seen at the last discovery.
	crdChanges    int
	nextDiscovery time.Time
}

// watchedKind is a kind of Flux or Argo CD, with the resource and version under which the server has it.
type watchedKind struct {
	kind     gitops.Kind
	resource schema.GroupVersionResource
}

var controllerResources = map[schema.GroupResource]gitops.Kind{
	{Group: "helm.toolkit.fluxcd.io", Resource: "helmreleases"}:       gitops.HelmRelease,
	{Group: "helm.fluxcd.io", Resource: "helmreleases"}:               gitops.HelmRelease,
	{Group: kubeclient.KustomizeGroup, Resource: "kustomizations"}:    gitops.Kustomization,
	{Group: "source.toolkit.fluxcd.io", Resource: "helmrepositories"}: gitops.HelmRepository,
	{Group: "source.toolkit.fluxcd.io", Resource: "ocirepositories"}:  gitops.OCIRepository,
	{Group: "source.toolkit.fluxcd.io", Resource: "helmcharts"}:       gitops.HelmChart,
	{Group: "argoproj.io", Resource: "applications"}:                  gitops.Application,
}

// necessityOf says whether a cluster can be observed without one of its kinds. A cluster that has Flux may have an
// Argo CD that is none of Pawl's business.
func (s *serverInfo) necessityOf(kind gitops.Kind) necessity {
	hasFlux := slices.ContainsFunc(s.watched, func(w watchedKind) bool { return w.kind == gitops.HelmRelease })
	if kind == gitops.HelmRelease || (kind == gitops.Application && !hasFlux) {
		return required
	}
	return optional
}

// refreshServerInfo discovers the server's APIs again if they may have changed. At each heartbeat it also asks for the
// server's version, because a quiet watch does not show whether the server is still there.
func (s *session) refreshServerInfo(ctx context.Context, isHeartbeat bool) error {
	ctx, cancel := context.WithTimeout(ctx, s.clients.timeout)
	defer cancel()
	previous := s.server
	if isHeartbeat {
		current, err := s.clients.serverVersion(ctx)
		if err != nil {
			return err
		}
		s.server.version = current
	}
	if crds := s.watchers[crdKey]; crds != nil {
		s.server.crdChanges = crds.snapshot().changes
	}
	haveCRDsChanged := s.server.crdChanges != previous.crdChanges
	isDue := !s.clock.Now().Before(previous.nextDiscovery)
	if !haveCRDsChanged && !isDue && s.server.version == previous.version {
		return nil
	}
	s.server.nextDiscovery = s.clock.Now().Add(rediscoveryInterval)
	if haveCRDsChanged && previous.crdChanges > 0 {
		// Discovery lags behind a new CustomResourceDefinition, so the next observation discovers once more.
		s.server.nextDiscovery = s.clock.Now()
	}
	groups, resources, err := s.clients.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return fmt.Errorf("listing its APIs: %w", err)
	}
	s.server.setAPIs(groups, resources)
	return nil
}

func (c *clients) serverVersion(ctx context.Context) (string, error) {
	client := c.discovery.RESTClient()
	// A server that is still starting forbids requests that it will allow in a moment.
	if err := client.Get().AbsPath("/readyz").Do(ctx).Error(); apierrors.IsInternalError(err) {
		return "", errNotReady
	}
	body, err := client.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil || info.GitVersion == "" {
		return "", errNoAPIServer
	}
	return info.GitVersion, nil
}

// setAPIs records the result of a discovery. Each controller's kind is watched at the first version that has it, in the
// server's order of preference.
func (s *serverInfo) setAPIs(groups []*metav1.APIGroup, served []*metav1.APIResourceList) {
	byGroupVersion := map[string][]metav1.APIResource{}
	for _, list := range served {
		byGroupVersion[list.GroupVersion] = list.APIResources
	}
	s.apis = nil
	s.watched = nil
	isWatched := map[schema.GroupResource]bool{}
	for _, group := range groups {
		for _, api := range group.Versions {
			s.apis = append(s.apis, api.GroupVersion)
			for _, resource := range byGroupVersion[api.GroupVersion] {
				if isSubresource := strings.Contains(resource.Name, "/"); !isSubresource {
					s.apis = append(s.apis, api.GroupVersion+"/"+resource.Kind)
				}
				name := schema.GroupResource{Group: group.Name, Resource: resource.Name}
				if kind := controllerResources[name]; kind != "" && !isWatched[name] {
					isWatched[name] = true
					s.watched = append(s.watched, watchedKind{kind: kind, resource: name.WithVersion(api.Version)})
				}
			}
		}
	}
	s.apis = lists.Set(s.apis)
}
