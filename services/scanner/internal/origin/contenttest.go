package origin

import "github.com/pawl-dev/pawl/services/internal/git"

// ContentTest is a question about a file's bytes, which a Cache answers once for each content.
type ContentTest struct {
	Accepts func(content []byte) bool
}

type contentTestKey struct {
	test *ContentTest
	blob string
}

// MayPass reports whether a file passes a test, or cannot be read. A file that it has tested before is not read again,
// so a search of every file does not keep them all in memory.
func (v *View) MayPass(test *ContentTest, entry git.Entry) bool {
	v.reads.addFile(entry.Path)
	run := func() bool {
		file := v.fileFor(nil, entry)
		return !file.hasContent() || test.Accepts(file.Content)
	}
	if entry.Blob == "" || v.base != nil {
		return run()
	}
	v.hasRunTests.Store(true)
	return v.testResults.Get(contentTestKey{test: test, blob: entry.Blob}, run)
}

// pruneTestResults keeps every result if no test has been run, as when Prune is called twice to free the files.
func (c *Cache) pruneTestResults() {
	if c.hasRunTests.Swap(false) {
		c.testResults.Prune()
	}
}
