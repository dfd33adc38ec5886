package guards

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

const (
	// clustersFolder is where a fleet usually has a folder for each cluster.
	clustersFolder    = "clusters"
	adviceOnEmptyPath = "no release or version is written there; to select what a cluster gets, match its name"
)

// likelyPath says what a path that matches nothing was probably meant to be, or returns "".
func (c *checker) likelyPath(pattern policy.Glob, candidates []string) string {
	written := normalizePath(pattern)
	if likely := nearMiss(written, candidates); likely != "" {
		return didYouMean(likely)
	}
	for _, candidate := range candidates {
		hasExtraFolders := strings.HasSuffix(written, "/"+candidate) && strings.Contains(candidate, "/")
		if hasExtraFolders || strings.HasSuffix(candidate, "/"+written) {
			return didYouMean(candidate)
		}
	}
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	if len(strings.FieldsFunc(written, isSeparator)) > 1 {
		return "write several paths as a list"
	}
	if c.exists(pattern) {
		return "the path exists, but " + adviceOnEmptyPath
	}
	return c.likelyClusterPath(written, candidates)
}

// normalizePath returns a pattern as a clean relative path with forward slashes, and without a final wildcard segment.
func normalizePath(pattern policy.Glob) string {
	normal := strings.ReplaceAll(string(pattern), `\`, "/")
	normal = path.Clean(strings.TrimPrefix(normal, "/"))
	normal = strings.TrimSuffix(normal, "/**")
	return strings.TrimSuffix(normal, "/*")
}

// exists reports whether a path has any file that Pawl has read.
func (c *checker) exists(pattern policy.Glob) bool {
	return slices.ContainsFunc(c.Inventory.GetFiles(), func(file *pawlv1.FileState) bool {
		return file.GetBlob() != "" && pattern.MatchesPath(file.GetPath())
	})
}

// likelyClusterPath recognises a path with another form of a cluster's name, such as production for prod.
// Other folders are not compared so generously: cert-manager and cert-exporter are both meant.
func (c *checker) likelyClusterPath(written string, candidates []string) string {
	segments := strings.Split(written, "/")
	for _, folder := range c.clusterFolders() {
		for i, segment := range segments {
			if segment == folder || likelyCluster(policy.Glob(segment), []string{folder}) == "" {
				continue
			}
			fixed := slices.Clone(segments)
			fixed[i] = folder
			pattern := policy.Glob(path.Join(fixed...))
			if slices.ContainsFunc(candidates, pattern.MatchesPath) {
				return didYouMean(string(pattern))
			}
			if c.exists(pattern) && !slices.ContainsFunc(c.namesFor(keyPath), pattern.MatchesPath) {
				return fmt.Sprintf("%s exists, but %s", pattern, adviceOnEmptyPath)
			}
		}
	}
	return ""
}

// clusterFolders returns the names of the clusters, and of the folders that seem to be named after a cluster.
func (c *checker) clusterFolders() []string {
	clusters := c.clusterNames()
	folders := slices.Clone(clusters)
	for _, known := range c.namesFor(keyPath) {
		name := path.Base(known)
		if path.Dir(known) == clustersFolder || likelyCluster(policy.Glob(name), clusters) != "" {
			folders = append(folders, name)
		}
	}
	return lists.Set(folders)
}

// explainPathOfOtherCluster returns a fix if a match's path is the folder of a cluster that the match leaves out,
// and otherwise "".
func (c *checker) explainPathOfOtherCluster(m policy.Match) string {
	if c.selectedBy(policy.Match{Cluster: m.Cluster, Labels: m.Labels, Path: m.Path}) != nil {
		return ""
	}
	for _, pattern := range m.Path {
		segments := strings.Split(string(pattern), "/")
		for _, s := range c.selectedBy(policy.Match{Path: []policy.Glob{pattern}}) {
			if segments[0] == clustersFolder || slices.Contains(segments, s.Cluster) {
				return fmt.Sprintf("%s is for cluster %s, which the match leaves out", pattern, s.Cluster)
			}
		}
	}
	return ""
}
