# Calls getppid() from many kinds of frame, and prints before each call what its stack holds.
require "json"

def tell
  frames = caller_locations(1).map { |at| [at.label.sub(/[\w:]+[#.]/, ""), at.path, at.lineno] }
  $stdout.puts JSON.generate(frames)
  $stdout.flush
  []
end

def leaf
  Process.ppid(*tell)
  0
end

def through_c
  [1, 2].sort { leaf }
end

def recurse(depth)
  depth > 0 ? recurse(depth - 1) : leaf
end

def größe_of_a_method_with_a_name_too_long_to_be_embedded
  leaf
end

class Cart
  def initialize
    leaf
  end
  define_method(:total) { leaf }
end

# Each is long enough for another part of the index of lines.
def generated
  [0, 20, 150, 400].each do |size|
    eval("def made_#{size}\n#{"x = $$\n" * size}leaf\nx = $$\nend\nmade_#{size}", nil, "made.rb")
  end
end

# Goes twice round more methods than a walk remembers, in several files.
def ring
  70.times do |i|
    eval("def link_#{i}(n) = n > 0 ? link_#{(i + 1) % 70}(n - 1) : leaf", nil, "#{i / 2 % 3}.rb", i + 1)
  end
  link_0(140)
end

def threaded
  queue = Queue.new
  idle = Array.new(20) { Thread.new { queue.pop } }
  Thread.new { leaf }.join
  leaf
  queue.close
  idle.each(&:join)
end

leaf
through_c
recurse(20)
größe_of_a_method_with_a_name_too_long_to_be_embedded
Cart.new.total
generated
ring
Fiber.new { leaf }.resume
Process.wait(fork { leaf })
threaded
