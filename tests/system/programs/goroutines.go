// Goroutines, preemption of a busy loop, a recovered fault, a signal, a pipe and a child.
package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func fault(pointer *int) (message interface{}) {
	defer func() { message = recover() }()
	return *pointer
}

func main() {
	squares := make(chan int)
	for i := 0; i < 1000; i++ {
		go func(n int) {
			time.Sleep(time.Duration(n%10) * time.Millisecond)
			squares <- n * n
		}(i)
	}
	sum := 0
	for i := 0; i < 1000; i++ {
		sum += <-squares
	}
	fmt.Println(sum)

	// The collector can stop this loop only by a signal.
	go func() {
		for {
		}
	}()
	time.Sleep(10 * time.Millisecond)
	runtime.GC()
	fmt.Println(fault(nil))

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	fmt.Println(<-signals)

	reader, writer, _ := os.Pipe()
	go func() {
		writer.Write(make([]byte, 1<<20))
		writer.Close()
	}()
	fmt.Println(io.Copy(io.Discard, reader))

	output, err := exec.Command("sh", "-c", "echo child; exit 4").Output()
	fmt.Println(string(output), err)
}
