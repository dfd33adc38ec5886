package gitops_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

var hostAndPath = regexp.MustCompile(`^[a-z][a-z0-9.-]* [a-z][\w.-]*(/\w[\w.-]*)*$`)

func FuzzEveryFormOfAGitURLIsTheSameRepository(f *testing.F) {
	f.Add("git.example", "platform/fleet")
	f.Add("a", "b.c/1")
	f.Fuzz(func(t *testing.T, host, repoPath string) {
		if !hostAndPath.MatchString(host+" "+repoPath) || strings.HasSuffix(strings.ToLower(repoPath), ".git") {
			return
		}
		plain := "https://" + host + "/" + repoPath
		for _, other := range []string{
			"git@" + host + ":" + repoPath + ".git",
			"ssh://git@" + host + ":2222/" + repoPath,
			"http://u:p@" + strings.ToUpper(host) + "/" + repoPath + ".git/",
		} {
			matchesOtherPath := gitops.SameRepository(plain+"/more", other)
			matchesOtherHost := gitops.SameRepository("https://a"+host+"/"+repoPath, other)
			if !gitops.SameRepository(plain, other) || matchesOtherPath || matchesOtherHost {
				t.Errorf("%s and %s", plain, other)
			}
		}
	})
}

func FuzzAnIgnoreFileGovernsOnlyItsFolder(f *testing.F) {
	for _, seed := range []string{"*.yaml\n!b.yaml", "/a.yaml\r\n# c", "**/deep/", "../*", "["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, patterns string) {
		visible := func(tree git.Memory, dir string) (names []string) {
			for _, name := range []string{"a.yaml", "apps/a.yaml", "apps/b.yaml", "apps/deep/a.yaml"} {
				tree[name] = nil
			}
			snapshot, err := new(origin.Cache).Open(tree)
			if err != nil {
				t.Fatal(err)
			}
			for name := range gitops.SourceView(snapshot, dir, "").All() {
				names = append(names, path.Join(dir, name))
			}
			return slices.Sorted(slices.Values(names))
		}
		tree := git.Memory{"apps/.sourceignore": []byte(patterns)}
		got := visible(tree, ".")
		want := append([]string{"a.yaml"}, visible(tree, "apps")...)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
