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
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// rediscovery catches what no watch announces: aggregated APIs, and definitions that Pawl may not watch.
const rediscovery = 10 * time.Minute

var (
	errNotReady    = errors.New("its API server is not ready")
	errNoAPIServer = errors.New("its address does not answer as an API server")
)

// server is what the API server is and serves.
type server struct {
	version string
	apis    []string
	watched []watchedKind
	// definitions is how many changes their watch had seen at the last discovery.
	definitions int
	// due is when to discover again.
	due time.Time
}

type watchedKind struct {
	kind     flux.Kind
	resource schema.GroupVersionResource
}

var watchedKinds = map[schema.GroupResource]flux.Kind{
	{Group: "helm.toolkit.fluxcd.io", Resource: "helmreleases"}:       flux.HelmRelease,
	{Group: "helm.fluxcd.io", Resource: "helmreleases"}:               flux.HelmRelease,
	{Group: kubeclient.KustomizeGroup, Resource: "kustomizations"}:    flux.Kustomization,
	{Group: "source.toolkit.fluxcd.io", Resource: "helmrepositories"}: flux.HelmRepository,
	{Group: "source.toolkit.fluxcd.io", Resource: "ocirepositories"}:  flux.OCIRepository,
	{Group: "source.toolkit.fluxcd.io", Resource: "helmcharts"}:       flux.HelmChart,
}

// refreshServer asks at each heartbeat whether the server is still there, as a quiet watch cannot tell.
func (s *session) refreshServer(ctx context.Context, isHeartbeat bool) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	was := s.server
	if isHeartbeat {
		if err := s.readVersion(ctx); err != nil {
			return err
		}
	}
	if watch := s.feeds[definitions]; watch != nil {
		s.server.definitions = watch.listing().changes
	}
	hasChanged := s.server.definitions != was.definitions
	if !hasChanged && s.server.version == was.version && s.Clock.Now().Before(was.due) {
		return nil
	}
	// Discovery lags behind a new definition, so it is read once more.
	s.server.due = s.Clock.Now().Add(rediscovery)
	if hasChanged && was.definitions > 0 {
		s.server.due = s.Clock.Now()
	}
	groups, resources, err := s.probe.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return fmt.Errorf("listing its APIs: %w", err)
	}
	s.server.take(groups, resources)
	return nil
}

func (s *session) readVersion(ctx context.Context) error {
	// One that is still starting refuses what it will allow in a moment.
	if err := s.probe.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); apierrors.IsInternalError(err) {
		return errNotReady
	}
	body, err := s.probe.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil || info.GitVersion == "" {
		return errNoAPIServer
	}
	s.server.version = info.GitVersion
	return nil
}

// take watches each kind at the first version that has it, in the server's order of preference.
func (s *server) take(groups []*metav1.APIGroup, served []*metav1.APIResourceList) {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range served {
		byVersion[list.GroupVersion] = list.APIResources
	}
	s.apis = nil
	s.watched = nil
	for _, group := range groups {
		for _, version := range group.Versions {
			s.apis = append(s.apis, version.GroupVersion)
			for _, resource := range byVersion[version.GroupVersion] {
				if !strings.Contains(resource.Name, "/") {
					s.apis = append(s.apis, version.GroupVersion+"/"+resource.Kind)
				}
				name := schema.GroupResource{Group: group.Name, Resource: resource.Name}
				if kind := watchedKinds[name]; kind != "" && !slices.ContainsFunc(s.watched, func(w watchedKind) bool { return w.resource.GroupResource() == name }) {
					s.watched = append(s.watched, watchedKind{kind, name.WithVersion(version.Version)})
				}
			}
		}
	}
	s.apis = lists.Set(s.apis)
}
