package history

import (
	"context"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// buildCache finds what old trees deploy. It builds each tree once, and keeps the result in memory and on disk.
type buildCache struct {
	fleet   *inventory.Reader
	disk    cache.Dir
	commits *fleetCommits
	rules   *policy.File
	// settingsKey is a hash of everything that a result depends on, apart from the tree.
	settingsKey string
	// current holds the results that this Read has used, and previous those of the Read before. Older results are
	// only on disk.
	current, previous map[string]*pawlv1.Deployments
	// lastSeen holds the most recent message for each deployment. Most commits leave a deployment unchanged, so
	// results share these messages to save memory.
	lastSeen map[deploymentKey]*pawlv1.Deployment
}

// startRead prepares the cache for one call of Reader.Read.
func (b *buildCache) startRead(fleet *inventory.Reader, dir cache.Dir, commits *fleetCommits, rules *policy.File) {
	*b = buildCache{
		fleet:       fleet,
		disk:        dir + "/builds",
		commits:     commits,
		rules:       rules,
		settingsKey: hashBuildSettings(fleet, commits.key(), rules),
		current:     map[string]*pawlv1.Deployments{},
		previous:    b.current,
		lastSeen:    map[deploymentKey]*pawlv1.Deployment{},
	}
	b.disk.Prune(time.Now())
}

// maxKeptDeployments is the size of a fleet whose results are kept only on disk between two reads.
const maxKeptDeployments = 10_000

// endRead drops what the next read does not need, which includes the open clones.
func (b *buildCache) endRead() {
	kept := b.current
	maps.DeleteFunc(kept, func(_ string, built *pawlv1.Deployments) bool {
		return len(built.GetDeployments()) > maxKeptDeployments
	})
	*b = buildCache{current: kept}
}

func hashBuildSettings(fleet *inventory.Reader, branches string, rules *policy.File) string {
	parts := []string{
		buildinfo.Version(),
		fleet.URL,
		branches,
		fleet.VariablesKey(),
		fmt.Sprint(rules.Sources, fleet.Siblings, fleet.Options.AllowCrossNamespace),
	}
	for _, c := range rules.Clusters {
		affectsBuilds := len(c.Paths)+len(c.Assume) > 0 || c.Ignore || c.KubeConfig != "" || c.Name.IsLiteral()
		// A generator of clusters selects by labels, and gives them and the annotations to its template.
		affectsGenerators := len(c.Labels)+len(c.Annotations) > 0 || c.Server != "" || c.Hub != ""
		if affectsBuilds || affectsGenerators {
			parts = append(parts, fmt.Sprint(c.Name, c.Paths, c.Assume, c.Ignore, c.KubeConfig))
			parts = append(parts, fmt.Sprintf("%q %q %q %q", c.Labels, c.Annotations, c.Server, c.Hub))
		}
		// The version decides the namespace of an entry of helmCharts, which is a part of the release's key.
		if c.ArgoCDVersion != "" {
			parts = append(parts, fmt.Sprint(c.Name), c.ArgoCDVersion)
		}
	}
	return text.HashID(parts...)
}

// deployments returns what a tree deploys. The tree "" deploys nothing. The caller must not modify the result.
func (b *buildCache) deployments(ctx context.Context, tree string) (*pawlv1.Deployments, error) {
	if tree == "" {
		return &pawlv1.Deployments{}, nil
	}
	key := text.HashID(b.settingsKey, tree)
	if b.current[key] == nil {
		b.current[key] = b.previous[key]
	}
	if cached := b.current[key]; cached != nil {
		return cached, nil
	}
	built, err := b.loadOrBuild(ctx, key, tree)
	if err != nil {
		return nil, err
	}
	b.shareUnchanged(built)
	b.current[key] = built
	return built, nil
}

// shareUnchanged replaces each deployment by an equal message from an earlier result, if there is such a message.
func (b *buildCache) shareUnchanged(built *pawlv1.Deployments) {
	for i, d := range built.GetDeployments() {
		if earlier := b.lastSeen[keyOf(d)]; proto.Equal(earlier, d) {
			built.Deployments[i] = earlier
		} else {
			b.lastSeen[keyOf(d)] = d
		}
	}
}

func (b *buildCache) loadOrBuild(ctx context.Context, key, tree string) (*pawlv1.Deployments, error) {
	if content := verifyChecksum(b.disk.Get(key)); content != nil {
		saved := &pawlv1.Deployments{}
		if err := proto.Unmarshal(content, saved); err == nil {
			return saved, nil
		}
	}
	built, err := b.fleet.Deployments(ctx, b.commits.files(tree), b.rules)
	if err != nil {
		return nil, err
	}
	if encoded, err := proto.Marshal(built); err == nil {
		_ = b.disk.Put(key, appendChecksum(encoded)) // If this fails, the tree is built again next time.
	}
	return built, nil
}
