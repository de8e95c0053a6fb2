<?php
// Usage: scenes.php SCENE COUNT
$traces = [];

function trace(): void {
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $frames = [];
    foreach ($calls as $index => $call) {
        $caller = $calls[$index + 1] ?? ['function' => 'eval'];
        $name = $caller['function'] == 'eval' ? '{main}' : $caller['function'];
        $class = isset($caller['class']) ? "{$caller['class']}::" : '';
        $frames[] = "$class$name:" . ($call['line'] ?? 0);
    }
    $GLOBALS['traces'][] = implode(';', array_reverse($frames));
}

function mark(): int {
    trace(); return getmypid();
}

function descend(int $depth): int {
    if ($depth == 0) return mark();
    return descend($depth - 1);
}

function inner() { yield mark(); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }

class Shop {
    public static function open(int $turn): void { (new Shop())->checkout($turn); }
    public function __get(string $name): int { return mark(); }

    public function checkout(int $turn): void {
        $pair = [2, 1];
        match ($turn % 9) {
            0 => mark(),
            1 => array_map(fn($item) => mark(), [1]),
            2 => usort($pair, function ($a, $b) { return mark(); }),
            3 => iterator_to_array(inner()),
            4 => outer()->current(),
            5 => (new Fiber(fn() => descend(2)))->start(),
            6 => $this->missing,
            7 => eval('return descend(1);'),
            8 => descend($turn % 500 == 8 ? 1000 : $turn % 7),
        };
    }
}

function oracle(int $count): void {
    for ($turn = 0; $turn < $count; $turn++) {
        Shop::open($turn);
        // The first stacks are handed over, and a busy recorder has room for only so many.
        if ($turn % 100 == 99) usleep($turn < 100 ? 1_500_000 : 10_000);
    }
    file_put_contents('traces.txt', implode("\n", $GLOBALS['traces']));
}

function stir(int $count): void {
    for ($sum = 0; $count > 0; $count--) $sum = ($sum * 31 + strlen("$count")) % 1000003;
}

function heavy(int $part): void { stir(3 * $part); }
function light(int $part): void { stir($part); }

function split(int $milliseconds): void {
    echo "waiting\n";
    $part = 1;
    for ($finish = microtime(true) + $milliseconds / 1000; microtime(true) < $finish;) {
        // Rounds of one length could keep step with the sampling clock.
        $part = $part * 75 % 2003;
        heavy($part);
        light($part);
    }
}

function a2($x) { yield $x + 1; }
function a1($x) { foreach (a2($x) as $y) $x += $y; return $x; }
function b2($x) { return strlen("$x"); }
function b1($x) { return b2($x) + array_map('b2', [$x])[0]; }

function callers(int $milliseconds): void {
    $finish = microtime(true) + $milliseconds / 1000;
    for ($turn = 1; microtime(true) < $finish; $turn++) {
        for ($x = 0; $x < 2000; $x++) a1($x) + b1($x);
        eval("function inner$turn() { stir(2000); } function outer$turn() { inner$turn(); }");
        "outer$turn"();
    }
}

function guest(): void { while (true) Fiber::suspend(); }
function host(Fiber $fiber): void { for ($x = 0; $x < 1000; $x++) $fiber->resume(); }

function switches(int $milliseconds): void {
    $fiber = new Fiber('guest');
    $fiber->start();
    for ($finish = microtime(true) + $milliseconds / 1000; microtime(true) < $finish;) host($fiber);
}

function sleeps(int $milliseconds): void {
    echo "waiting\n";
    usleep($milliseconds * 1000);
}

function large(): string { return str_repeat('x', 4242424); }
function allocates(): void { $GLOBALS['kept'] = large(); }

$argv[1]((int) $argv[2]);
