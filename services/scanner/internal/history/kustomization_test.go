package history_test

import (
	"fmt"
	"testing"
)

func TestLabelsOfAnotherAppAreNotBuilt(t *testing.T) {
	m, shop := newShopModel()
	shop.overlays[0] = overlay{version: "1.4.9", isPatched: true}
	b := newBranch()
	reader := newReader(t)
	for i := range 10 {
		files := m.files()
		files["other/kustomization.yaml"] = fmt.Appendf(nil,
			"commonAnnotations: {build: b%d}\nlabels: [{pairs: {version: 2.0.%[1]d}}]\n", i)
		b.commit(files)
	}
	expectEqual(t, stagingChanges(b.readMoves(t, reader, nil, "1.4.9")))
	if count := countBuilds(t, reader); count != 1 {
		t.Errorf("it built %d trees, want only the first", count)
	}
}

func TestLabelThatAPatchSelectsByIsBuilt(t *testing.T) {
	m, _ := newShopModel()
	b := newBranch()
	for _, channel := range []string{"stable", "edge", "stable"} {
		files := m.files()
		files["apps/kustomization.yaml"] = []byte(
			"resources: [shop.yaml]\ncommonAnnotations: {channel: " + channel + "}\n")
		files["overlays/staging/kustomization.yaml"] = []byte(`resources: [../../apps]
patches:
- target: {kind: HelmRelease, annotationSelector: channel=edge}
  patch: '- {op: replace, path: /spec/chart/spec/version, value: 1.4.9}'
`)
		b.commit(files)
	}
	expectEqual(t, stagingChanges(b.readMoves(t, newReader(t), nil, "1.4.9")), "1.4.1 to 1.4.9", "1.4.9 to 1.4.1")
}

func TestPatchIsFollowedWhateverItsExtension(t *testing.T) {
	for _, name := range []string{"v.patch", "v.json", "v"} {
		t.Run(name, func(t *testing.T) {
			m, _ := newShopModel()
			b := newBranch()
			files := m.files()
			files["overlays/staging/"+name] = []byte(
				"- {op: replace, path: /spec/chart/spec/version, value: 1.4.9}\n")
			files["overlays/staging/kustomization.yaml"] = []byte(
				"resources: [../../apps/shop.yaml]\npatches: [{path: " + name + ", target: {kind: HelmRelease}}]\n")
			b.commit(files)
			b.commit(m.files())
			expectEqual(t, stagingChanges(b.readMoves(t, newReader(t), nil, "1.4.9")), "1.4.9 to 1.4.1")
		})
	}
}
