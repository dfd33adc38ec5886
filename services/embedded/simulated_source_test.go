//go:build e2e

package embedded

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// This file is the simulation's chart repository, and the ways in which it fails.

const simClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// truncatedIndexVersions is how many of each chart's newest versions a truncated index lists. Such an index lacks the
// versions that most clusters have.
const truncatedIndexVersions = 2

func (s *simulation) packChart(chart *simChart, version int) []byte {
	metadata := fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", chart.name, simVersion(version))
	files := helm.Files{
		"Chart.yaml":              []byte(metadata),
		"templates/settings.yaml": []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"),
	}
	if !chart.breaking[version] {
		files["templates/claim.yaml"] = []byte(simClaim)
	}
	archive, err := files.Pack()
	must(s.t, err)
	return archive
}

// updateSource makes the chart repository serve the current index and archives.
func (s *simulation) updateSource() {
	index := "apiVersion: v1\nentries:\n"
	files := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(s.charts)) {
		chart := s.charts[name]
		index += "  " + name + ":\n"
		for version := chart.published - 1; version >= 0; version-- {
			archive := s.packChart(chart, version)
			file := fmt.Sprintf("%s-%d.tgz", name, version)
			if !chart.pruned[version] {
				files["/"+file] = archive
			}
			if !s.isIndexTruncated || version >= chart.published-truncatedIndexVersions {
				index += fmt.Sprintf("  - {name: %s, version: %s, urls: [%s], digest: %x}\n",
					name, simVersion(version), file, sha256.Sum256(archive))
			}
		}
	}
	files["/index.yaml"] = []byte(index)
	s.source.setHandler(func(w http.ResponseWriter, r *http.Request) {
		if content := files[r.URL.Path]; content != nil {
			_, _ = w.Write(content)
		} else {
			http.NotFound(w, r)
		}
	})
}

// publish adds the chart's next version to the source, without a scan.
func (s *simulation) publish(chart *simChart) {
	chart.published++
	s.updateSource()
}

// publishRandomVersion publishes and scans a version, which is breaking one time in seven. For half of the breaking
// versions, it then prunes the archive of the version that the first cluster has.
func (s *simulation) publishRandomVersion(chart *simChart) {
	s.counts["published"]++
	isBreaking := s.random.IntN(7) == 0
	if isBreaking {
		s.counts["breaking versions"]++
		chart.breaking[chart.published] = true
	}
	s.publish(chart)
	s.scanAndCheck()
	if isBreaking && s.random.IntN(2) == 0 {
		s.counts["prunings under a breaking version"]++
		s.pruneArchive(chart, simClusters[0].name)
	}
}

// publishWithNothingToCompare publishes a breaking version while the first version's archive is still missing, and then
// restores that archive. Pawl has its own copy of every archive that is pruned later, so this is the only time when it
// cannot compare the two versions at all.
func (s *simulation) publishWithNothingToCompare(chart *simChart) {
	chart.breaking[chart.published] = true
	s.publish(chart)
	s.scanAndCheck()
	s.restoreArchives(chart)
}

// pruneArchive deletes the archive of the version that a cluster has. Later waves may be waiting for that version.
func (s *simulation) pruneArchive(chart *simChart, cluster string) {
	s.counts["pruned archives"]++
	chart.pruned[chart.currentVersion(cluster)] = true
	s.updateSource()
	s.scanAndCheck()
}

func (s *simulation) restoreArchives(chart *simChart) {
	clear(chart.pruned)
	s.updateSource()
	s.scanAndCheck()
}

// truncateIndexOnce serves a truncated index to one scan, and the whole index to the next.
func (s *simulation) truncateIndexOnce() {
	s.counts["truncated indexes"]++
	for _, chart := range s.charts {
		chart.indexTruncatedAt = s.clock.Now()
	}
	for _, isTruncated := range []bool{true, false} {
		s.isIndexTruncated = isTruncated
		s.updateSource()
		s.scanAndCheck()
	}
}
