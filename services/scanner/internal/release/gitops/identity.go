package gitops

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Identity is what a source's URL is compared with, to tell whether it names a repository.
type Identity struct {
	// URLs are the repository's URL or path, and the remotes of a checkout.
	URLs []string
	// LocalName is the name of a local repository. It stands in for a URL if none of the URLs has a host.
	LocalName string
	// IsGiven is true if the user has said that the repository belongs to the fleet.
	IsGiven bool
}

// forgeSpellings rewrite the addresses that a forge has besides its usual one, in order.
var forgeSpellings = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`^(www|ssh|altssh)\.`), ""},
	{regexp.MustCompile(`^(dev\.azure\.com|vs-ssh\.visualstudio\.com)/v3/`), "dev.azure.com/"},
	{regexp.MustCompile(`^([^./]+)\.visualstudio\.com/(defaultcollection/)?`), "dev.azure.com/$1/"},
	{regexp.MustCompile(`/_git/`), "/"},
	{regexp.MustCompile(`^([^/]+)/scm/([^/]+/[^/]+)$`), "$1/$2"},
}

// canonicalAddress returns the same text for every spelling of a repository's URL. It starts with a slash for a path.
func canonicalAddress(url string) string {
	if local := strings.TrimPrefix(url, "file://"); path.IsAbs(local) {
		return path.Clean(strings.TrimSuffix(path.Clean(strings.ToLower(local)), ".git"))
	}
	address := RepositoryAddress(url)
	for _, spelling := range forgeSpellings {
		address = spelling.pattern.ReplaceAllString(address, spelling.replacement)
	}
	return address
}

// hostedAddresses returns the repository's addresses that have a host.
func (i Identity) hostedAddresses() []string {
	var addresses []string
	for _, url := range i.URLs {
		if address := canonicalAddress(url); !path.IsAbs(address) && gitURL.MatchString(url) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// IsAt reports whether a git URL names the repository.
func (i Identity) IsAt(url string) bool {
	if i.hasURL(url) {
		return true
	}
	isLocal := i.LocalName != "" && len(i.hostedAddresses()) == 0
	return isLocal && strings.EqualFold(path.Base(canonicalAddress(url)), i.LocalName)
}

func (i Identity) hasURL(url string) bool {
	address := canonicalAddress(url)
	return slices.ContainsFunc(i.URLs, func(own string) bool { return canonicalAddress(own) == address })
}

// SharesURL reports whether two identities are of the same repository, as those of two of its branches are.
func (i Identity) SharesURL(other Identity) bool { return slices.ContainsFunc(other.URLs, i.hasURL) }

// artifactFolder reports whether the URL of an OCI artifact names the repository, and returns what follows that name.
// Unless the user has given the repository, the URL must also have its owner, because many artifacts have common names.
func (i Identity) artifactFolder(url string) (folder string, isNamed bool) {
	var names []string
	for _, address := range i.hostedAddresses() {
		_, name, _ := strings.Cut(address, "/")
		names = append(names, name)
		if i.IsGiven {
			names = append(names, path.Base(name))
		}
	}
	if len(names) == 0 && i.LocalName != "" {
		names = []string{strings.ToLower(i.LocalName)}
	}
	_, artifact, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(url), "oci://"), "/")
	for _, name := range names {
		// The last match counts, because an owner may have the same name as its repository.
		if at := strings.LastIndex("/"+artifact+"/", "/"+name+"/"); at >= 0 {
			return strings.Trim(artifact[at+len(name):], "/"), true
		}
	}
	return "", false
}
