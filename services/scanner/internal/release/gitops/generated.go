package gitops

import (
	"crypto/sha256"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Details is what an expansion knows about just one of its objects.
type Details struct {
	// GeneratorIndex is the place, among an ApplicationSet's generators, of the one that has made the object.
	GeneratorIndex int
	// Parameters is the mapping that the template was rendered with.
	Parameters *yamltree.Node
	// Inputs has the index of each of the expansion's inputs that has gone into the object.
	Inputs      []int
	Uncertainty *pawlv1.Problem
	// Revision is that of the Artifact from which the parameters were read.
	Revision string
	// Ignored has the parts of the object that its generator's controller does not update.
	Ignored []IgnoredField
}

// GeneratorFiles is what an expansion has read from repositories.
type GeneratorFiles struct {
	// Digest is equal if every listing and every file is the same.
	Digest [sha256.Size]byte
	Files  []*origin.File
	// Folders has the paths of the folders in which a new or a removed file may change the expansion.
	Folders []string
}

// cachedExpansion returns the expansion for a generation. Which files an expansion reads is known only once it has run.
// So the cached expansion's reads are repeated, and if they give other answers, those answers lead to another key.
func (b *fleetBuilder) cachedExpansion(expander Expander, g generation) *Expansion {
	for key := g.key; ; {
		isNew := false
		expansion := b.cache.expansions.Get(key, func() *Expansion {
			isNew = true
			return expander.Expand(g.generator, g.inputs)
		})
		if isNew || expansion.ReadAgain == nil {
			return expansion
		}
		digest := expansion.ReadAgain(g.generator).Digest
		if digest == expansion.Files.Digest {
			return expansion
		}
		key = sha256.Sum256(slices.Concat(key[:], digest[:]))
	}
}

// generatorFiles returns what the unit's generators have read.
func (u *Unit) generatorFiles() (files []*origin.File, folders []string) {
	for _, g := range u.generations {
		if g.expansion != nil {
			files = append(files, g.expansion.Files.Files...)
			folders = append(folders, g.expansion.Files.Folders...)
		}
	}
	return files, folders
}

// WhyGeneratorsAreEmpty says, for each of the unit's generators that makes nothing and is not at fault, why that is.
func (u *Unit) WhyGeneratorsAreEmpty() []*pawlv1.Problem {
	var reasons []*pawlv1.Problem
	for _, g := range u.generations {
		if g.expansion != nil && g.expansion.WhyEmpty != nil {
			reasons = append(reasons, g.expansion.WhyEmpty)
		}
	}
	return reasons
}

// Caveat warns that the artifact's View is a guess, or is not at this commit. It comes after the source's name.
func (a Artifact) Caveat() string { return a.caveat }
