package flux

import (
	"bytes"
	"path"
	"strings"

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
	if !bytes.Contains(loss.File.Content, []byte(KustomizationAPI)) {
		return
	}
	for _, word := range loss.File.Words() {
		dir := path.Clean(strings.TrimLeft(word, "/"))
		if !strings.Contains(word, "/") || dir == "." || !view.IsDir(dir) {
			continue
		}
		for _, file := range c.builder.ListFiles(kustomize.Request{View: view, Paths: []string{dir}}) {
			c.add(view, kustomize.Loss{File: file, Cause: loss.Cause})
		}
	}
}
