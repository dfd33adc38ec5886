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

// This file is the simulation's chart repository, and its faults.

const simClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func (s *simulation) pack(chart *simChart, version int) []byte {
	files := helm.Files{
		"Chart.yaml":              fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: %s\n", chart.name, simVersion(version)),
		"templates/settings.yaml": []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"),
	}
	if !chart.breaking[version] {
		files["templates/claim.yaml"] = []byte(simClaim)
	}
	archive, err := files.Pack()
	must(s.t, err)
	return archive
}

// serve has the source answer with what is published now. While it is cut, the index has only the newest two
// versions of each chart, and so lacks what most clusters run.
func (s *simulation) serve() {
	listing := "apiVersion: v1\nentries:\n"
	files := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(s.charts)) {
		chart := s.charts[name]
		listing += "  " + name + ":\n"
		for version := chart.published - 1; version >= 0; version-- {
			archive := s.pack(chart, version)
			file := fmt.Sprintf("%s-%d.tgz", name, version)
			if !chart.pruned[version] {
				files["/"+file] = archive
			}
			if !s.isCut || version >= chart.published-2 {
				listing += fmt.Sprintf("  - {name: %s, version: %s, urls: [%s], digest: %x}\n",
					name, simVersion(version), file, sha256.Sum256(archive))
			}
		}
	}
	files["/index.yaml"] = []byte(listing)
	s.source.become(func(w http.ResponseWriter, r *http.Request) {
		if content := files[r.URL.Path]; content != nil {
			_, _ = w.Write(content)
		} else {
			http.NotFound(w, r)
		}
	})
}

func (s *simulation) publish(chart *simChart) {
	chart.published++
	s.serve()
}

// release publishes a version that may be a breaking one. Half of those come as what runs is pruned.
func (s *simulation) release(chart *simChart) {
	s.tally["published"]++
	isBreaking := s.random.IntN(7) == 0
	if isBreaking {
		s.tally["breaking versions"]++
		chart.breaking[chart.published] = true
	}
	s.publish(chart)
	s.scan()
	if isBreaking && s.random.IntN(2) == 0 {
		s.tally["prunings under a breaking version"]++
		s.prune(chart, simClusters[0].name)
	}
}

// releaseWithNothingToCompare publishes a breaking version while the first archive is still gone, and then brings
// that back. Later prunings find a kept copy, so only here does Pawl have no evidence at all.
func (s *simulation) releaseWithNothingToCompare(chart *simChart) {
	chart.breaking[chart.published] = true
	s.publish(chart)
	s.scan()
	s.restore(chart)
}

// prune deletes the archive of the version that a cluster has, which later waves may be waiting for.
func (s *simulation) prune(chart *simChart, cluster string) {
	s.tally["pruned archives"]++
	chart.pruned[chart.present(cluster).version] = true
	s.serve()
	s.scan()
}

func (s *simulation) restore(chart *simChart) {
	clear(chart.pruned)
	s.serve()
	s.scan()
}

// cutIndex lets one scan get only a part of the index.
func (s *simulation) cutIndex() {
	s.tally["cut indexes"]++
	for _, chart := range s.charts {
		chart.cutAt = s.clock.Now()
	}
	for _, isCut := range []bool{true, false} {
		s.isCut = isCut
		s.serve()
		s.scan()
	}
}
