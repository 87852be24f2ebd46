#!/bin/sh
cat >Main.java <<'END'
import java.nio.file.*;
import java.util.stream.*;

public class Main {
    public static void main(String[] arguments) throws Exception {
        System.out.println(LongStream.range(0, 3000000).parallel().boxed()
                .collect(Collectors.summingLong(n -> n % 1000)));
        Files.writeString(Path.of("file"), "written by Java");
        Process cat = new ProcessBuilder("cat", "file").start();
        System.out.println(new String(cat.getInputStream().readAllBytes()) + " " + cat.waitFor());
        try {
            recurse(0);
        } catch (StackOverflowError error) {
            System.out.println("the guard page was hit");
        }
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }
}
END
javac Main.java
java Main
