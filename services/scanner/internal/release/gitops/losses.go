package gitops

import (
	"bytes"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// KustomizationAPI is the text by which a file is known to mention a Flux Kustomization, without parsing it.
const KustomizationAPI = "kustomize.toolkit.fluxcd.io/"

// Losses returns the files that the included units could not build. If such a file has a Flux Kustomization, the
// files that it would have built are lost too; they are guessed from the folders that the file mentions.
func (f *Fleet) Losses() []kustomize.Loss {
	collector := lossCollector{builder: f.builder.cache.Builder(), seen: map[*origin.File]bool{}}
	for _, u := range f.BuiltUnits() {
		for _, loss := range u.Built.Lost {
			if f.Includes(u) {
				collector.add(u.View, loss)
			}
		}
		for _, gap := range u.Gaps() {
			if f.Includes(u) && gap.Cause.GetHidesPins() {
				collector.addGap(u.View, gap)
			}
		}
	}
	return collector.losses
}

type lossCollector struct {
	builder *kustomize.Builder
	seen    map[*origin.File]bool
	losses  []kustomize.Loss
}

func (c *lossCollector) add(view *origin.View, loss kustomize.Loss) {
	if c.seen[loss.File] {
		return
	}
	c.seen[loss.File] = true
	c.losses = append(c.losses, loss)
	content := loss.File.Content
	if !bytes.Contains(content, []byte(KustomizationAPI)) && !bytes.Contains(content, []byte("repoURL")) {
		return
	}
	c.addFolders(view, loss.File.Words(), loss.Cause)
}

// addGap adds the folders that the Kustomizations of a failed generator may build. Of a path that is completed by a
// template, only the beginning is known.
func (c *lossCollector) addGap(view *origin.View, gap Gap) {
	var words []string
	for _, source := range gap.Sources {
		for _, leaf := range source.Leaves() {
			for _, word := range origin.WordsIn(leaf.Value) {
				beginning, _, _ := strings.Cut(word, "<<")
				words = append(words, beginning)
			}
		}
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, KustomizationAPI+"v1") }) {
		c.addFolders(view, words, gap.Cause)
	}
}

// addFolders adds the files of each word that names a folder.
func (c *lossCollector) addFolders(view *origin.View, words []string, cause *pawlv1.Problem) {
	for _, word := range words {
		dir := path.Clean(strings.TrimLeft(word, "/"))
		if !strings.Contains(word, "/") || dir == "." || !view.IsDir(dir) {
			continue
		}
		for _, file := range c.builder.ListFiles(kustomize.Request{View: view, Paths: []string{dir}}) {
			c.add(view, kustomize.Loss{File: file, Cause: cause})
		}
	}
}
