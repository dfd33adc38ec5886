package kustomize

import (
	"regexp"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// failure is an error from kustomize, translated from virtual paths to the repository's paths.
type failure struct {
	problem *pawlv1.Problem
	// part is the virtual path to leave out so that the rest may build, or "" if there is no such path.
	part string
	// files are the repository files that are lost if part is left out.
	files       []*origin.File
	isComponent bool
	duplicates  duplicates
}

// These patterns take apart the text of kustomize's errors, which have no structure.
var (
	// wrapperPrefix matches the prefix that kustomize adds for each folder (group 1) or file (group 2) on the way to
	// the cause.
	wrapperPrefix = regexp.MustCompile(
		`(?:recursed accumulation of|recursed merging from|make target for) path '/k(\d+)': |` +
			`(?:merging|accumulating) resources from '\.\./f(\d+)': `)
	// wrapperSuffix matches what the wrappers add after the cause.
	wrapperSuffix = regexp.MustCompile(`(?s)'?: must build at directory.*|"$`)
	// pluginPrefix matches the dump of a plugin's configuration in front of the cause.
	pluginPrefix = regexp.MustCompile("(?s)^trouble configuring builtin \\w+ with config: `.*`: ")
	// virtualFilePath captures the number of a virtual file.
	virtualFilePath = regexp.MustCompile(`(?:\.\.)?/f(\d+)\b`)
	// duplicateID captures the kind and the name of an object that is defined twice.
	duplicateID = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/(\S+)\.[^.\s']+`)
	// valueFreeCause matches the causes that quote only names and paths, and so cannot reveal a Secret's value.
	valueFreeCause = regexp.MustCompile(
		`no resource matches strategic merge patch "[^"]*"|` +
			`may not add resource with an already registered id: [^\s']+|` +
			`\w+ operation does not apply: doc is missing (?:path|key): [^\s:]+|` +
			`testing value \S+ failed|` +
			`namespace transformation produces ID conflict`)
)

// translateError finds the part of the plan that an error from kustomize is about, and states the error as a problem.
func (p *plan) translateError(err error) failure {
	var failed failure
	message := err.Error()
	at := p.root.at
	if wrappers := wrapperPrefix.FindAllStringSubmatchIndex(message, -1); len(wrappers) > 0 {
		innermost := wrappers[len(wrappers)-1]
		if isFolder := innermost[2] >= 0; isFolder {
			f := p.folderByNumber(message[innermost[2]:innermost[3]])
			at = f.at
			failed = failure{part: f.path(), files: f.allFiles(), isComponent: f.isComponent()}
		} else if file := p.fileByNumber(message[innermost[4]:innermost[5]]); file.source != nil {
			at = file.at
			failed = failure{part: file.path(), files: []*origin.File{file.source}}
		}
		message = wrapperSuffix.ReplaceAllString(message[innermost[1]:], "")
	}
	if named := virtualFilePath.FindStringSubmatch(message); named != nil {
		at = p.fileByNumber(named[1]).at
	}

	message = p.cleanCause(message)
	if found := duplicateID.FindStringSubmatch(message); found != nil {
		kind := found[1]
		name := found[2]
		failed.problem = problem.ErrorHidingPins(at,
			"a duplicate: this adds "+kind+" "+name+", which the build has already")
		failed.duplicates = duplicates{{kind: kind, name: name, problem: failed.problem}}
		return failed
	}
	failed.problem = problem.ErrorHidingPins(at, "kustomize cannot build this: "+strings.TrimSpace(message))
	return failed
}

// cleanCause makes the cause of an error fit to show. It restores the repository's paths, and withholds text that may
// quote a Secret.
func (p *plan) cleanCause(cause string) string {
	cause = virtualFilePath.ReplaceAllStringFunc(cause, func(virtualPath string) string {
		digits := virtualFilePath.FindStringSubmatch(virtualPath)[1]
		return p.fileByNumber(digits).at.GetFile()
	})
	cause = pluginPrefix.ReplaceAllString(cause, "")
	if !p.hasSecrets {
		return cause
	}
	if safe := valueFreeCause.FindString(cause); safe != "" {
		return safe
	}
	return "its message is withheld as it may quote a Secret; run kustomize build to see it"
}

// folderByNumber looks up a number from an error message. The message may quote the repository's own text, so the
// number may be out of range. The last folder is returned then.
func (p *plan) folderByNumber(digits string) *folder {
	number, _ := strconv.Atoi(digits)
	return p.folders[min(number, len(p.folders)-1)]
}

// fileByNumber is like folderByNumber for a file. For a number that is out of range it returns a placeholder that is
// located at the root folder.
func (p *plan) fileByNumber(digits string) *virtualFile {
	if number, exists := parseNumber(digits, "", len(p.files)); exists {
		return p.files[number]
	}
	return &virtualFile{at: p.root.at}
}
