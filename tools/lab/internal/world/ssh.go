package world

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSHHost serves a remote over SSH. It has an Ed25519 and an RSA host key.
type SSHHost struct {
	// Address is the repository's URL. ClientKey is the only private key that may log in, in PEM.
	Address, ClientKey string
	// Ed25519 and RSA are the public host keys.
	Ed25519, RSA ssh.PublicKey

	hostPort string
}

// NewEd25519 generates a private key, and returns it both as a signer and in PEM.
func NewEd25519(t T) (ssh.Signer, string) {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	Must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	Must(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// ServeSSH serves the remote over SSH too.
func (r *Remote) ServeSSH() *SSHHost {
	t := r.t
	client, clientPEM := NewEd25519(t)
	edKey, _ := NewEd25519(t)
	rsaPrivate, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	rsaKey, err := ssh.NewSignerFromKey(rsaPrivate)
	Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	server := &sshserver.Server{
		Handler:     r.serveSession,
		HostSigners: []sshserver.Signer{edKey, rsaKey},
		PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
			return sshserver.KeysEqual(key, client.PublicKey())
		},
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	hostPort := listener.Addr().String()
	return &SSHHost{
		Address:   "ssh://git@" + hostPort + "/fleet.git",
		ClientKey: clientPEM,
		Ed25519:   edKey.PublicKey(),
		RSA:       rsaKey.PublicKey(),
		hostPort:  hostPort,
	}
}

func (r *Remote) serveSession(session sshserver.Session) {
	service := "upload-pack"
	if strings.HasPrefix(session.RawCommand(), "git-receive-pack") {
		service = "receive-pack"
	}
	command := exec.Command("git", service, r.Dir)
	command.Env = Env(os.DevNull)
	command.Stdout = session
	command.Stderr = session.Stderr()
	input, err := command.StdinPipe()
	if err == nil {
		go func() {
			r.forwardInput(input, session)
			_ = input.Close()
		}()
		err = command.Run()
	}
	if err != nil {
		_ = session.Exit(1)
	}
}

// forwardInput passes what the client sends on to git, unless the client asks for a fetch that the remote refuses.
func (r *Remote) forwardInput(git io.Writer, session sshserver.Session) {
	// A message starts with its length in four hexadecimal digits, which count too.
	var first bytes.Buffer
	_, _ = io.CopyN(&first, session, 4)
	length, _ := strconv.ParseInt(first.String(), 16, 32)
	_, _ = io.CopyN(&first, session, max(length-4, 0))
	if r.refusesFetch(first.Bytes()) {
		_, _ = fmt.Fprintln(session.Stderr(), multiACKRefusal)
		return
	}
	_, _ = io.Copy(git, io.MultiReader(&first, session))
}

// KnownHosts returns the content of a known_hosts file that lists key for this host.
func (h *SSHHost) KnownHosts(key ssh.PublicKey) string {
	return knownhosts.Line([]string{h.hostPort}, key) + "\n"
}
