package outline

import (
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
)

// argoPointer matches a JSON pointer into the sources or the generators of an object of Argo CD.
var argoPointer = regexp.MustCompile(`^/spec/(template/spec/)?(sources?|generators)(/|$)`)

// seed differs between processes. That is safe, because hashes are only compared and never stored.
var seed = maphash.MakeSeed()

// combineHash returns a hash of a hash and a text.
func combineHash(hash uint64, text string) uint64 {
	type pair struct {
		hash uint64
		text string
	}
	return maphash.Comparable(seed, pair{hash: hash, text: text})
}

// position is where a node is in a file, and what the nodes around it say about its meaning.
type position struct {
	// key and parentKey are the last two keys on the path to the node. List indexes are left out.
	key, parentKey string
	// pathHash is a hash of the whole path to the node.
	pathHash uint64
	// scope is what a change to the node may affect.
	scope Scope
	// owner is the subject of the object that the node is in.
	owner Subject
	// embeddedOwner is the owner of the documents in a string at this position, such as the target of an inline
	// patch. If it is empty, each document's own name gives its owner.
	embeddedOwner Subject
	// chart is the subject for a chart's version at this position. It is empty in an object that has no such version.
	chart Subject
	// line is the line of the scalar at this position, or 0.
	line int
	// holds says whether templates read the scalars here. isParameter is true for a version that is a mention
	// only if they do.
	holds       content
	isParameter bool
	// isEmbedded is true inside a string, where lines are not those of the file.
	isEmbedded bool
	// isInApplication is true in an object of Argo CD, and isInFolderSource in one of its sources that is not a
	// packaged chart.
	isInApplication, isInFolderSource bool
}

// field returns the position of a field in the mapping at p.
func (p position) field(key string) position {
	isValues := p.key == "spec" && key == "values"
	// At the top of a kustomization, these two keys change only workloads.
	isForWorkloads := p.key == "" && (key == "images" || key == "replicas")
	if isValues || isForWorkloads || key == "postRenderers" || key == "valuesInline" {
		p.scope = Images
	}
	isHelmValues := p.isInApplication && p.key == "helm" && key != "releaseName" && key != "namespace"
	switch {
	case isHelmValues && !p.isInFolderSource:
		p.scope = Images
	case isHelmValues, p.isInApplication && p.key == "spec" && key == "generators":
		// The chart in a folder may make Applications from its values.
		p.holds = inlineParameters
	}
	p.parentKey = p.key
	p.key = key
	p.pathHash = combineHash(p.pathHash, key)
	return p
}

// item returns the position of an item in the list at p.
func (p position) item(index int) position {
	p.pathHash = combineHash(p.pathHash, strconv.Itoa(index))
	return p
}

// document returns the position of a document in the file or string at p. The document's identity takes the place of
// an index, so that reordering documents changes no mention.
func (p position) document(identity string) position {
	return position{pathHash: combineHash(p.pathHash, identity), scope: p.scope, isEmbedded: p.isEmbedded}
}

// patchedAt returns the position of a JSON patch's value, as if the value were written where the pointer puts it.
func (p position) patchedAt(pointer string) position {
	p.chart = p.owner
	p.isInApplication = argoPointer.MatchString(pointer)
	// A patch does not show what kind of source it changes, and a folder's values may do more than a packaged chart's.
	p.isInFolderSource = p.isInApplication
	for step := range strings.SplitSeq(pointer, "/") {
		if isKey := strings.Trim(step, "-0123456789") != ""; isKey {
			p = p.field(step)
		}
	}
	return p
}

// setBy returns the position of the value of a Helm parameter, as if the value were written where its name puts it.
func (p position) setBy(name string) position {
	for key := range strings.SplitSeq(name, ".") {
		p = p.field(key)
	}
	return p
}
