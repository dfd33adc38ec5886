// Package localtoken hands a server's token to the other programs of the same user.
//
// A server publishes its token in a private directory, in a file named after the address that it listens on,
// and holds a lock beside that file while it runs. A client looks up the address that it is connected to. So a
// token goes neither to another address, nor to a program that takes over the port of a server that has ended.
package localtoken

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// DirVariable is the environment variable that names the directory of tokens.
const DirVariable = "PAWL_TOKEN_DIR"

// An entry is a token's file and its lock file. It is identified by their common path, without these suffixes.
const (
	tokenSuffix = ".token"
	lockSuffix  = ".lock"
)

// Publish makes token known to the user's programs that connect to address, until withdraw is called or the
// process ends.
func Publish(address net.Addr, token string) (withdraw func(), err error) {
	listening, isTCP := address.(*net.TCPAddr)
	if !isTCP {
		return nil, fmt.Errorf("%s is not a TCP address", address)
	}
	dirs := tokenDirs()
	if len(dirs) == 0 {
		return nil, errors.New("there is no home directory; set " + DirVariable)
	}
	dir := dirs[0]
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	removeAbandoned(dir)
	// The random part keeps the files of one process apart from those of an earlier process on the same address.
	entry := filepath.Join(dir, entryPrefix(listening.AddrPort())+rand.Text())
	lock := flock.New(entry + lockSuffix)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	withdraw = func() {
		_ = lock.Unlock() // the lock ends with the process in any case
		removeEntry(entry)
	}
	if err := os.WriteFile(entry+tokenSuffix, []byte(token), 0o600); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// Find returns the token of the user's own running server at address, or "" if there is none.
func Find(address net.Addr) string {
	connected, isTCP := address.(*net.TCPAddr)
	if !isTCP {
		return ""
	}
	prefixes := []string{entryPrefix(connected.AddrPort())}
	if connected.IP.IsLoopback() {
		// A server that listens on every address also answers on loopback.
		everyAddress := netip.AddrPortFrom(netip.IPv6Unspecified(), connected.AddrPort().Port())
		prefixes = append(prefixes, entryPrefix(everyAddress))
	}
	for _, dir := range tokenDirs() {
		for _, prefix := range prefixes {
			for _, entry := range listEntries(dir, prefix) {
				token, err := os.ReadFile(entry + tokenSuffix)
				if err == nil && isInUse(entry) {
					return string(token)
				}
			}
		}
	}
	return ""
}

// tokenDirs returns the directories in which a client looks for tokens. A server publishes in the first directory.
func tokenDirs() []string {
	if dir := os.Getenv(DirVariable); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		dirs = append(dirs, filepath.Join(state, "pawl", "tokens"))
	}
	if home := homeDir(); home != "" {
		dirs = append(dirs, filepath.Join(home, ".local", "state", "pawl", "tokens"))
	}
	return dirs
}

// homeDir returns the user's home directory, or "". It falls back on the user database, because a service manager
// may not set HOME.
func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return ""
}

// entryPrefix returns the start of the names of an address's files. It has no colon, which Windows forbids in a name.
func entryPrefix(address netip.AddrPort) string {
	host := strings.ReplaceAll(address.Addr().Unmap().String(), ":", "-")
	if address.Addr().Unmap().IsUnspecified() {
		host = "any"
	}
	return host + "_" + strconv.Itoa(int(address.Port())) + "_"
}

// listEntries returns the entries in dir whose names start with prefix.
func listEntries(dir, prefix string) []string {
	files, _ := os.ReadDir(dir) // a directory that cannot be read has no tokens for this user
	var found []string
	for _, file := range files {
		name, isToken := strings.CutSuffix(file.Name(), tokenSuffix)
		if isToken && strings.HasPrefix(name, prefix) {
			found = append(found, filepath.Join(dir, name))
		}
	}
	return found
}

// isInUse reports whether the process that published an entry still holds its lock.
func isInUse(entry string) bool {
	isFree, err := isUnlocked(entry)
	return err == nil && !isFree
}

func isUnlocked(entry string) (bool, error) {
	lock := flock.New(entry+lockSuffix, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	return lock.TryRLock()
}

// removeAbandoned deletes the files of servers that were killed.
func removeAbandoned(dir string) {
	for _, entry := range listEntries(dir, "") {
		if isFree, err := isUnlocked(entry); err == nil && isFree {
			removeEntry(entry)
		}
	}
}

// removeEntry deletes an entry's files. It ignores failures, because a token without a held lock is never used.
func removeEntry(entry string) {
	_ = os.Remove(entry + tokenSuffix)
	_ = os.Remove(entry + lockSuffix)
}
