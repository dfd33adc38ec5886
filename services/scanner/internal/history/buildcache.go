package history

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// builds says what old trees deploy. It builds each tree once, and keeps the result in memory and on disk.
type builds struct {
	fleet *inventory.Reader
	disk  cache.Dir
	git   *gitlog.Reader
	rules *policy.File
	// key stands for all but the tree that a result depends on.
	key string
	// current has the results that this reading has used, and previous those of the reading before.
	current, previous map[string]*pawlv1.Deployments
	// latest has the deployment that each slot was last seen with, which most results can share.
	latest map[slot]*pawlv1.Deployment
}

// begin starts a reading.
func (b *builds) begin(fleet *inventory.Reader, cache cache.Dir, git *gitlog.Reader, rules *policy.File) {
	parts := []string{buildinfo.Version(), fleet.URL, git.Branch, fleet.VariablesKey()}
	parts = append(parts, fmt.Sprint(rules.Sources, fleet.Siblings, fleet.Options.AllowCrossNamespace))
	for _, c := range rules.Clusters {
		if len(c.Paths)+len(c.Assume) > 0 || c.Ignore || c.KubeConfig != "" || c.Name.IsLiteral() {
			parts = append(parts, fmt.Sprint(c.Name, c.Paths, c.Assume, c.Ignore, c.KubeConfig))
		}
	}
	*b = builds{
		fleet: fleet, disk: cache + "/builds", git: git, rules: rules, key: text.HashID(parts...),
		current: map[string]*pawlv1.Deployments{}, previous: b.current, latest: map[slot]*pawlv1.Deployment{},
	}
	b.disk.Prune(time.Now())
}

// of returns what a tree deploys. The caller must not change it.
func (b *builds) of(ctx context.Context, tree string) (*pawlv1.Deployments, error) {
	if tree == "" {
		return &pawlv1.Deployments{}, nil
	}
	name := text.HashID(b.key, tree)
	if b.current[name] == nil {
		b.current[name] = b.previous[name]
	}
	if found := b.current[name]; found != nil {
		return found, nil
	}
	found, err := b.loadOrBuild(ctx, name, tree)
	if err != nil {
		return nil, err
	}
	for i, d := range found.GetDeployments() {
		if proto.Equal(b.latest[slotOf(d)], d) {
			found.Deployments[i] = b.latest[slotOf(d)]
		} else {
			b.latest[slotOf(d)] = d
		}
	}
	b.current[name] = found
	return found, nil
}

func (b *builds) loadOrBuild(ctx context.Context, name, tree string) (*pawlv1.Deployments, error) {
	found := &pawlv1.Deployments{}
	if saved := unseal(b.disk.Get(name)); saved != nil && proto.Unmarshal(saved, found) == nil {
		return found, nil
	}
	found, err := b.fleet.Deployments(ctx, b.git.Files(tree), b.rules)
	if err != nil {
		return nil, err
	}
	if encoded, err := proto.Marshal(found); err == nil {
		_ = b.disk.Put(name, seal(encoded)) // it is built again next time
	}
	return found, nil
}

// seal adds a checksum to a cached file, as a damaged one could hide a rollback.
func seal(content []byte) []byte {
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

// unseal returns what seal was given, or nil if the file is absent or damaged.
func unseal(file []byte) []byte {
	end := len(file) - sha256.Size
	if end < 0 {
		return nil
	}
	if sum := sha256.Sum256(file[:end]); !bytes.Equal(sum[:], file[end:]) {
		return nil
	}
	return file[:end]
}
