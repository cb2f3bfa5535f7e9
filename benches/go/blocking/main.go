// The workloads of ../../src/bin/blocking, in Go. Usage: blocking-go WORKLOAD TASKS SIZE PROCS
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// As in ../../src/bin/blocking/workloads.rs.
const nap = 10 * time.Millisecond

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: blocking-go WORKLOAD TASKS SIZE PROCS")
	}
	tasks, size := must(strconv.Atoi(os.Args[2])), must(strconv.Atoi(os.Args[3]))
	runtime.GOMAXPROCS(must(strconv.Atoi(os.Args[4])))
	each := (size + tasks - 1) / tasks
	switch os.Args[1] {
	case "echo":
		echo(tasks)
	case "sleep":
		before := cpu()
		all(tasks, each, func() { time.Sleep(nap) })
		fmt.Println(float64(cpu()-before) / float64(tasks*each))
	case "mutex":
		var lock sync.Mutex
		counter, start := 0, time.Now()
		all(tasks, each, func() { lock.Lock(); counter++; lock.Unlock() })
		fmt.Println(float64(time.Since(start)) / float64(counter))
	default:
		log.Fatalf("there is no workload %q", os.Args[1])
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func cpu() int64 {
	var used syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return used.Utime.Nano() + used.Stime.Nano()
}

func all(tasks, each int, step func()) {
	var group sync.WaitGroup
	group.Add(tasks)
	for range tasks {
		go func() {
			for range each {
				step()
			}
			group.Done()
		}()
	}
	group.Wait()
}

func echo(connections int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	var group sync.WaitGroup
	group.Add(connections)
	for range connections {
		client := must(listener.Accept())
		go func() {
			defer group.Done()
			defer client.Close()
			buffer := make([]byte, 4096)
			for {
				length, err := client.Read(buffer)
				if err != nil {
					return
				}
				must(client.Write(buffer[:length]))
			}
		}()
	}
	group.Wait()
}
