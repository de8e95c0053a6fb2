# Usage: scenes.pl SCENE COUNT
use v5.36;
use feature 'defer';
no warnings 'experimental::defer';
use List::Util 'first';
use Time::HiRes 'time';

my (@traces, $kept);

sub trace {
    my @frames;
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        unshift @frames, ((caller $depth + 1)[3] // '(main)') . ":$call[2]";
    }
    push @traces, join ';', @frames;
}

sub mark {
    trace(); return getppid;
}

sub descend ($depth) {
    no warnings 'recursion';
    if ($depth == 0) {
        return mark();
    }
    descend($depth - 1);
}

package Shop {
    use overload '+' => sub { main::mark() };
    sub TIESCALAR { bless {} }
    sub FETCH { eval { 1 }; main::mark() }

    sub checkout ($self, $turn) {
        my $kind = $turn % 9;
        my @pair = (2, 1);
        if ($turn % 18 == 0) {
            defer { main::mark() }
            1;
        } elsif ($kind == 0) {
            main::mark();
        } elsif ($kind == 1) {
            main::first { main::mark() } 1;
        } elsif ($kind == 2) {
            @pair = sort { main::mark() } @pair if $turn % 2;
            'a' =~ /a(?{ main::mark() })/ unless $turn % 2;
        } elsif ($kind == 3) {
            eval { main::descend(2); die "on purpose\n" };
        } elsif ($kind == 4) {
            eval 'main::descend(1)';
        } elsif ($kind == 5) {
            my $sum = $self + 1;
        } elsif ($kind == 6) {
            tie my $tied, 'Shop';
            my $value = $tied;
        } elsif ($kind == 7) {
            my sub private { main::mark() }
            sub { private() }->();
        } else {
            main::descend($turn % 500 == 8 ? 1000 : $turn % 7);
        }
    }
}

sub oracle ($count) {
    for my $turn (0 .. $count - 1) {
        Shop->TIESCALAR->checkout($turn);
        # The first stacks are handed over, and a busy recorder has room for only so many.
        select undef, undef, undef, $turn < 100 ? 1.5 : 0.01 if $turn % 100 == 99;
    }
    open my $file, '>', 'traces.txt' or die $!;
    print $file join "\n", @traces;
}

sub stir ($count) {
    my $sum = 0;
    $sum = ($sum * 31 + length $count) % 1_000_003 while $count--;
}

sub heavy { stir(3 * $_[0]) }
sub light { stir($_[0]) }

sub split ($milliseconds) {
    syswrite STDOUT, "waiting\n";
    my $part = 1;
    for (my $finish = time + $milliseconds / 1000; time < $finish;) {
        # Rounds of one length could keep step with the sampling clock.
        $part = $part * 75 % 2003;
        heavy($part);
        light($part);
    }
}

sub a2 { $_[0] + 1 }
sub a1 { first { a2($_) } @_ }
sub b2 { length $_[0] }
sub b1 { b2(@_) + eval { b2(@_) } }

sub callers ($milliseconds) {
    my $finish = time + $milliseconds / 1000;
    for (my $turn = 1; time < $finish; $turn++) {
        a1($_) + b1($_) or die for 1 .. 1000;
        eval "sub inner$turn { stir(1000) } sub outer$turn { inner$turn() } outer$turn()";
        delete $main::{"$_$turn"} for qw(inner outer);
    }
}

sub sleeps ($milliseconds) {
    syswrite STDOUT, "waiting\n";
    sleep $milliseconds / 1000;
}

sub large ($bytes) { 'x' x $bytes }
sub allocates ($) { $kept = large(4_242_424) }

main->can($ARGV[0])->($ARGV[1]);
