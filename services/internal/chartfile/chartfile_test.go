package chartfile_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/chartfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRaise(t *testing.T) {
	for version, want := range map[string]string{
		"0.1.9":         "0.1.10",
		"v2.0.0":        "v2.0.1",
		"1.0":           "1.0.1",
		"1.2.3+team.4":  "1.2.4+team.4",
		"1.0.0-rc.9":    "1.0.0-rc.10",
		"1.0.0-7":       "1.0.0-8",
		"1.0.0-alpha2":  "1.0.0-alpha2.1",
		"not a version": "",
	} {
		got, err := chartfile.Raise(version)
		if got != want || (err != nil) != (want == "") {
			t.Errorf("Raise(%q) = %q, %v; want %q", version, got, err, want)
		}
	}
}

func declared(t *testing.T, content string) []*chartfile.Dependency {
	t.Helper()
	metadata, err := chartfile.Parse([]byte(content))
	must(t, err)
	return metadata.Dependencies
}

// runHelm runs a Helm whose settings are in home.
func runHelm(t *testing.T, program, home string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = home
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("helm %q: %v\n%s", args, err, output)
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(content), 0o600))
}

// serveCharts returns the URL of a repository that has the chart cache at v1.0.0 and v1.1.0.
func serveCharts(t *testing.T, program, home string) string {
	t.Helper()
	write(t, filepath.Join(home, "cache", "Chart.yaml"), "apiVersion: v2\nname: cache\nversion: 0.0.0\n")
	for _, version := range []string{"v1.0.0", "v1.1.0"} {
		runHelm(t, program, home, "package", "cache", "--version", version, "--destination", "served")
	}
	runHelm(t, program, home, "repo", "index", "served")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(home, "served"))))
	t.Cleanup(server.Close)
	runHelm(t, program, home, "repo", "add", "charts", server.URL)
	return server.URL
}

const dependencies = `dependencies:
  - name: cache
    version: 1.0.0 # the one that moves
    repository: %s
    condition: cache.enabled,global.cache
    tags: [data, "a<b"]
    import-values: [plain, {child: a.b, parent: c}]
  - {name: cache, alias: other, version: ~1.0.0, repository: "@charts"}
`

var generated = regexp.MustCompile(`generated: .*`)

func TestUpdateGivesTheLockThatHelmWrites(t *testing.T) {
	helm3, err := exec.LookPath("helm")
	if err != nil {
		t.Skip("helm is not installed")
	}
	home := t.TempDir()
	before := fmt.Sprintf(dependencies, serveCharts(t, helm3, home))
	after := strings.Replace(before, "1.0.0 #", "1.1.0 #", 1)
	const header = "name: shop\nversion: 0.1.0\n"
	tests := []struct{ name, program, file, lock, prefix string }{
		{"Helm 3", helm3, chartfile.Chart, chartfile.ChartLock, "apiVersion: v2\n" + header},
		{"Helm 4", os.Getenv("PAWL_HELM4"), chartfile.Chart, chartfile.ChartLock, "apiVersion: v2\n" + header},
		{"requirements", helm3, chartfile.Requirements, chartfile.RequirementsLock, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.program == "" {
				t.Skip("PAWL_HELM4 is not set")
			}
			dir := t.TempDir()
			write(t, filepath.Join(dir, chartfile.Chart), "apiVersion: v1\n"+header)
			lockOf := func(content string) string {
				write(t, filepath.Join(dir, test.file), test.prefix+content)
				runHelm(t, test.program, home, "dependency", "update", "--skip-refresh", dir)
				lock, err := os.ReadFile(filepath.Join(dir, test.lock))
				must(t, err)
				return string(lock)
			}
			old := lockOf(before)
			want := generated.ReplaceAllString(lockOf(after), generated.FindString(old))

			// An editor may have saved the file with a BOM and CRLF.
			saved := func(content string) string { return "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n") }
			lock, err := chartfile.ParseLock([]byte(saved(old)), declared(t, saved(before)))
			must(t, err)
			got, err := lock.Update(declared(t, after))
			must(t, err)
			if string(got) != saved(want) {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			write(t, filepath.Join(dir, test.lock), string(got))
			runHelm(t, test.program, home, "dependency", "build", "--skip-refresh", dir)

			if _, err := chartfile.ParseLock([]byte(old), declared(t, after)); !errors.Is(err, chartfile.ErrOutOfDate) {
				t.Errorf("the old lock gives %v", err)
			}
		})
	}
}

func TestALockFromHelm2KeepsItsKindOfDigest(t *testing.T) {
	declaration := func(version string) string {
		return `{"dependencies":[{"name":"cache","version":"` + version + `","repository":"https://charts.example"}]}`
	}
	lockOf := func(version string) string {
		const format = "dependencies:\n- {name: cache, version: %s, repository: 'https://charts.example'}\n" +
			"digest: sha256:%x"
		return fmt.Sprintf(format, version, sha256.Sum256([]byte(declaration(version))))
	}
	lock, err := chartfile.ParseLock([]byte(lockOf("1.0.0")), declared(t, declaration("1.0.0")))
	must(t, err)
	got, err := lock.Update(declared(t, declaration("1.1.0")))
	must(t, err)
	if string(got) != lockOf("1.1.0") {
		t.Errorf("got:\n%s", got)
	}
}
