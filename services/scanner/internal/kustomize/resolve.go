package kustomize

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// remoteAddress matches the names that kustomize would fetch over the network.
var remoteAddress = regexp.MustCompile(
	`(?i)^([a-z][a-z0-9+]*://|git::|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)[/:])`)

// resolve looks up a path that a folder names. The file is nil if the path is a folder. noun says what the path is
// for, such as "resource" or "patch", and is used in the problem's message.
func (p *plan) resolve(f *folder, noun, name string, at *pawlv1.Location) (string, *origin.File, *pawlv1.Problem) {
	if remoteAddress.MatchString(name) {
		message := "this " + noun + " is remote, and Pawl does not fetch remote files, so its contents are not seen"
		return "", nil, problem.Warning(at, message)
	}
	joined := name
	if !path.IsAbs(name) {
		joined = path.Join(f.dir, name)
	}
	resolved, file, err := p.view.Resolve(joined)
	if err != nil {
		return "", nil, problem.Error(at, fmt.Sprintf("%s %s %v", noun, withoutCredentials(name), err))
	}
	return resolved, file, nil
}

// withoutCredentials removes the query and the login from a path, because the path may be a URL without a scheme.
func withoutCredentials(name string) string {
	firstSegment, _, _ := strings.Cut(name, "/")
	if strings.ContainsAny(firstSegment, ":@") {
		const scheme = "https://"
		return strings.TrimPrefix(redact.URL(scheme+name), scheme)
	}
	beforeQuery, _, _ := strings.Cut(name, "?")
	return beforeQuery
}

// loadFile returns a file that a folder names, or the reason why the file cannot be used.
func (p *plan) loadFile(f *folder, noun, name string, at *pawlv1.Location) (*origin.File, *pawlv1.Problem) {
	_, file, prob := p.resolve(f, noun, name, at)
	if prob != nil {
		return nil, prob
	}
	if file == nil {
		return nil, problem.Error(at, fmt.Sprintf("%s %s is a folder, and Pawl reads only a file here", noun, name))
	}
	f.filesRead = append(f.filesRead, file)
	if file.Err != nil {
		return nil, file.ErrAsProblem()
	}
	return file, nil
}

// loadConfigFile returns a YAML file that configures the build, such as a patch. If the file cannot be read or parsed,
// loadConfigFile reports a skipped step and returns nil.
func (p *plan) loadConfigFile(f *folder, noun, name string, at *pawlv1.Location) *origin.File {
	file, prob := p.loadFile(f, noun, name, at)
	if file != nil {
		p.configFiles = append(p.configFiles, file)
		prob = file.Manifest().Problem
	}
	if prob != nil {
		p.reportSkippedStep(prob)
		return nil
	}
	return file
}
