program chain;

var total: int64;

procedure burn;
var turn: longint;
begin
  for turn := 1 to 200000000 do total := total + turn mod 3;
end;

procedure outer;
begin
  burn;
  total := total + 1;
end;

begin
  outer;
end.
