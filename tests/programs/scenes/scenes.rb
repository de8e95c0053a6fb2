# Usage: scenes.rb SCENE COUNT
$traces = []

def mark
  $traces << caller_locations(0).reverse.map { |at| "#{at.label}:#{at.lineno}" }.join(";"); Process.ppid
end

class Shop
  include Enumerable

  def self.open(turn) = new.checkout(turn)
  def each = 2.times { |item| yield item }
  def method_missing(*) = mark
  define_method(:made) { mark }

  def checkout(turn)
    case turn % 10
    when 0 then mark
    when 1 then find { |item| item == 1 && mark }
    when 2 then [2, 1].sort! { |a, b| mark; a <=> b }
    when 3 then Fiber.new { Tools.descend(3) }.resume
    when 4 then Thread.new { made }.join
    when 5 then missing
    when 6 then eval("Tools.descend(1)")
    when 7 then "a".sub(/a/) { mark; $~[0] }
    when 8 then recover
    else Tools.descend(turn % 500 == 9 ? 1000 : turn % 7)
    end
  end

  def recover
    raise "on purpose"
  rescue RuntimeError
    mark
  end
end

module Tools
  def self.descend(depth)
    return mark if depth == 0

    descend(depth - 1)
  end
end

def oracle(count)
  # An extension calls this as it starts. Ruby 4.0's traces hide a frame of the usual `require`.
  def Object.inherited(_) = $traces.empty? && mark
  gem_original_require "strscan"
  (count - 1).times do |turn|
    Shop.open(turn)
    # The first stacks are handed over, and a busy recorder has room for only so many.
    sleep(turn < 100 ? 1.5 : 0.01) if turn % 100 == 99
  end
  File.write("traces.txt", $traces.join("\n"))
end

def stir(count)
  sum = 0
  sum = (sum * 31 + count.to_s.size) % 1_000_003 while (count -= 1) > 0
end

def heavy(part) = stir(3 * part)
def light(part) = stir(part)

def split(milliseconds)
  puts "waiting"
  $stdout.flush
  finish = Time.now + milliseconds / 1000.0
  part = 1
  while Time.now < finish
    # Rounds of one length could keep step with the sampling clock.
    part = part * 75 % 2003
    heavy(part)
    light(part)
  end
end

def a2(x) = x.digits.size
def a1(x) = [x].sum { |y| a2(y) }
def b2(x) = x.to_s.size
def b1(x) = b2(x) + b2(x)

def callers(milliseconds)
  finish = Time.now + milliseconds / 1000.0
  turn = 0
  while Time.now < finish
    2000.times { |x| a1(x) + b1(x) }
    turn += 1
    passing = Class.new
    passing.class_eval("def outer#{turn} = inner#{turn}; def inner#{turn} = stir(500)")
    passing.new.send("outer#{turn}")
    GC.start if turn % 50 == 0
  end
end

def guest = loop { Fiber.yield }
def host(fiber) = 1000.times { fiber.resume }

def switches(milliseconds)
  finish = Time.now + milliseconds / 1000.0
  host(Fiber.new { guest }) while Time.now < finish
end

def forks(milliseconds) = Process.wait(fork { split(milliseconds) })

def sleeps(milliseconds)
  puts "waiting"
  $stdout.flush
  sleep milliseconds / 1000
end

def large = "x" * 4_242_424
def allocates(_) = $kept = large

send(ARGV[0], ARGV[1].to_i)
