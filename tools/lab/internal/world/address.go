package world

import (
	"fmt"
	"net"
	"os"
	"sync"
)

// freeAddress returns an unused address on loopback, for a program that cannot be given port 0.
func freeAddress(t T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// reservedAddresses holds the addresses that FreeAddresses has already tried, so that it returns none twice.
var reservedAddresses sync.Map

// FreeAddresses returns unused addresses on loopback, for programs that must restart at the same address.
// The ports are below the ephemeral range, so the system does not hand them out while a program is down.
func FreeAddresses(t T, count int) (addresses []string) {
	for port := 20_000 + os.Getpid()%10_000; len(addresses) < count; port++ {
		address := fmt.Sprint("127.0.0.1:", port)
		if _, isTaken := reservedAddresses.LoadOrStore(address, true); isTaken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func acceptsConnections(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}
