// The workloads of ../src, in Go. Usage: gmp-benches-go CLIENT WORKLOAD SIZE PROCS
//
// CLIENT is the gmp-benches program, which sends the requests of the light_load workloads.
package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"log"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// As in ../src/measure.rs and ../src/load.rs.
const (
	batch       = 500
	yielders    = 100
	pairs       = 64
	senders     = 8
	buffer      = 128
	connections = 50
	message     = 64
	hold        = 20 * time.Millisecond
	rest        = 10 * time.Millisecond
	hop         = 10 * time.Microsecond
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: gmp-benches-go CLIENT WORKLOAD SIZE PROCS")
	}
	size, procs := must(strconv.Atoi(os.Args[3])), must(strconv.Atoi(os.Args[4]))
	runtime.GOMAXPROCS(procs)
	fmt.Println(run(os.Args[2], size, procs))
}

func run(workload string, size, procs int) float64 {
	switch workload {
	case "switch":
		return timed(1, size, switches)
	case "spawn":
		return timed(1, size, spawnAndJoin)
	case "spawn_parallel":
		return timed(procs, size, spawnAndJoin)
	case "spawn_chain":
		return timed(1, size, spawnChain)
	case "yield":
		return timed(yielders, size, repeat(runtime.Gosched))
	case "ping_pong":
		return timed(1, size, pingPong)
	case "ping_pong_many":
		return timed(pairs, size, pingPong)
	case "fan_in":
		return timed(1, size, fanIn)
	case "select":
		return timed(1, size, selects)
	case "mutex":
		var lock sync.Mutex
		counter := 0
		return timed(16, size, repeat(func() { lock.Lock(); counter++; lock.Unlock() }))
	case "timeout":
		return timed(batch, size, repeat(timeout))
	case "timer_churn":
		return timerChurn(size, procs)
	case "timer_churn_memory":
		before := status("VmHWM")
		timerChurn(size, procs)
		return (status("VmHWM") - before) / 1e3
	case "file_read":
		return fileRead(size)
	case "tcp_echo":
		return tcpEcho(size)
	case "sleep_late":
		return sleepLate(size)
	case "behind_blocked":
		return behind(size, procs, block)
	case "behind_busy":
		return behind(size, procs, compute)
	case "blocking_burst":
		start := time.Now()
		all(size, func() int { block(10 * time.Millisecond); return 0 })
		return time.Since(start).Seconds() * 1e3
	case "light_load_cpu":
		cpu, _ := lightLoad(size, procs)
		return cpu
	case "light_load_wakes":
		_, wakes := lightLoad(size, procs)
		return wakes
	case "cold_spawn":
		return timed(1, size, park)
	case "parked_memory":
		before := memory()
		park(size)
		return (memory() - before) / float64(size)
	}
	log.Fatalf("there is no workload %q", workload)
	return 0
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func divCeil(a, b int) int { return (a + b - 1) / b }

func all[T any](tasks int, task func() T) []T {
	outputs := make([]T, tasks)
	var group sync.WaitGroup
	group.Add(tasks)
	for i := range tasks {
		go func() { outputs[i] = task(); group.Done() }()
	}
	group.Wait()
	return outputs
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// timed shares size operations among tasks, each of which returns how many it did.
func timed(tasks, size int, task func(int) int) float64 {
	start := time.Now()
	done := sum(all(tasks, func() int { return task(divCeil(size, tasks)) }))
	if done < size {
		log.Panicf("only %d of %d operations were done", done, size)
	}
	return float64(time.Since(start).Nanoseconds()) / float64(done)
}

func repeat(operation func()) func(int) int {
	return func(count int) int {
		for range count {
			operation()
		}
		return count
	}
}

func percentile(samples []time.Duration, percent int) float64 {
	slices.Sort(samples)
	return samples[divCeil(len(samples)*percent, 100)-1].Seconds() * 1e6
}

func compute(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
	}
}

// block holds the thread in a system call, which Go announces to its scheduler.
func block(duration time.Duration) {
	left := syscall.NsecToTimespec(duration.Nanoseconds())
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func status(field string) float64 {
	kib := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))[1]
	return 1024 * must(strconv.ParseFloat(string(kib), 64))
}

func memory() float64 { return status("VmRSS") + status("VmPTE") }

func usage() (cpuMicros, wakes float64) {
	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e3, float64(used.Nvcsw)
}

// switches uses iter.Pull, which switches goroutines without the scheduler.
func switches(trips int) (done int) {
	next, stop := iter.Pull(func(yield func(int) bool) {
		for yield(1) {
		}
	})
	defer stop()
	for range trips {
		one, _ := next()
		done += one
	}
	return done
}

func spawnAndJoin(count int) (done int) {
	for done < count {
		done += sum(all(batch, func() int { return 1 }))
	}
	return done
}

func link(done, count int, end chan int) {
	if done < count {
		go link(done+1, count, end)
	} else {
		end <- done
	}
}

func spawnChain(count int) int {
	end := make(chan int, 1)
	go link(1, count, end)
	return <-end
}

func pingPong(trips int) (ball int) {
	there, back := make(chan int), make(chan int)
	defer close(there)
	go func() {
		for ball := range there {
			back <- ball + 1
		}
	}()
	for range trips {
		there <- ball
		ball = <-back
	}
	return ball
}

func feed(channel chan int, count int) {
	for range count {
		channel <- 1
	}
}

func fanIn(messages int) (received int) {
	channel := make(chan int, buffer)
	for range senders {
		go feed(channel, divCeil(messages, senders))
	}
	for received < messages {
		received += <-channel
	}
	return received
}

func selects(messages int) (received int) {
	var channels [4]chan int
	for i := range channels {
		channels[i] = make(chan int, buffer)
		go feed(channels[i], divCeil(messages, 4))
	}
	for received < messages {
		var one int
		select {
		case one = <-channels[0]:
		case one = <-channels[1]:
		case one = <-channels[2]:
		case one = <-channels[3]:
		}
		received += one
	}
	return received
}

func timeout() {
	_, cancel := context.WithTimeout(context.Background(), time.Hour)
	runtime.Gosched()
	cancel()
}

func timerChurn(size, procs int) float64 {
	away := make(chan []*time.Timer, 16)
	go func() {
		for timers := range away {
			for _, timer := range timers {
				timer.Stop()
			}
		}
	}()
	return timed(procs, size, func(count int) (done int) {
		for ; done < count; done += 1000 {
			tenth := make([]*time.Timer, 0, 100)
			for index := range 1000 {
				if timer := time.AfterFunc(time.Hour, func() {}); index%10 == 0 {
					tenth = append(tenth, timer)
				} else {
					timer.Stop()
				}
			}
			away <- tenth
			runtime.Gosched()
		}
		return done
	})
}

func fileRead(size int) float64 {
	file := must(os.CreateTemp("", "gmp-benches"))
	defer os.Remove(file.Name())
	must(file.Write(make([]byte, 4096)))
	return timed(1, size, repeat(func() {
		if len(must(os.ReadFile(file.Name()))) != 4096 {
			log.Panic("a short read")
		}
	}))
}

func tcpEcho(size int) float64 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for range connections {
			client := must(listener.Accept())
			go func() {
				data := make([]byte, 4096)
				for length, err := client.Read(data); err == nil; length, err = client.Read(data) {
					must(client.Write(data[:length]))
				}
			}()
		}
	}()
	return timed(connections, size, func(trips int) int {
		server := must(net.Dial("tcp", listener.Addr().String()))
		defer server.Close()
		sent, data := make([]byte, message), make([]byte, 4096)
		for trip := range trips {
			sent[0] = byte(trip)
			must(server.Write(sent))
			if !bytes.Equal(data[:must(server.Read(data))], sent) {
				log.Panic("a wrong echo")
			}
		}
		return trips
	})
}

func sleepLate(rounds int) float64 {
	const asked = 200 * time.Microsecond
	var lateness []time.Duration
	for range rounds {
		start := time.Now()
		time.Sleep(asked)
		lateness = append(lateness, time.Since(start)-asked)
	}
	return percentile(lateness, 50)
}

func behind(rounds, procs int, holdThread func(time.Duration)) float64 {
	var waits []time.Duration
	for range rounds {
		time.Sleep(rest)
		start := time.Now()
		waits = append(waits, slices.Max(all(procs+1, func() time.Duration {
			waited := time.Since(start)
			holdThread(hold)
			return waited
		})))
	}
	return percentile(waits, 90)
}

func lightLoad(requests, procs int) (cpuMicros, wakes float64) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	port := listener.Addr().(*net.TCPAddr).Port
	process := exec.Command(os.Args[1], "--client", strconv.Itoa(port), strconv.Itoa(requests), strconv.Itoa(procs))
	check(process.Start())
	client := must(listener.Accept())
	second, third := make(chan struct{}, buffer), make(chan struct{}, buffer)
	cpuBefore, wakesBefore := usage()
	go func() {
		data := make([]byte, 64)
		for length, err := client.Read(data); err == nil; length, err = client.Read(data) {
			for range length {
				compute(hop)
				second <- struct{}{}
			}
		}
	}()
	go func() {
		for request := range second {
			compute(hop)
			third <- request
		}
	}()
	for range requests {
		<-third
		compute(hop)
	}
	cpuMicros, wakes = usage()
	check(process.Wait())
	return (cpuMicros - cpuBefore) / float64(requests), (wakes - wakesBefore) / float64(requests)
}

// park leaves count goroutines asleep until the process ends.
func park(count int) int {
	var arrived atomic.Int64
	for range count {
		go func() { arrived.Add(1); time.Sleep(time.Hour) }()
	}
	for arrived.Load() < int64(count) {
		time.Sleep(time.Millisecond)
	}
	return count
}
