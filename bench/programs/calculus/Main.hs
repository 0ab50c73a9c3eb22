-- Pattern matching and allocation: repeated symbolic differentiation.
module Main (main) where

data Term = X | Number Int | Sum Term Term | Product Term Term | Sine Term | Cosine Term | Negated Term

plus, times :: Term -> Term -> Term
plus (Number 0) b = b
plus a (Number 0) = a
plus (Number a) (Number b) = Number (a + b)
plus a b = Sum a b
times (Number 0) _ = Number 0
times _ (Number 0) = Number 0
times (Number 1) b = b
times a (Number 1) = a
times a b = Product a b

derive :: Term -> Term
derive term = case term of
  X -> Number 1
  Number _ -> Number 0
  Sum a b -> derive a `plus` derive b
  Product a b -> (derive a `times` b) `plus` (a `times` derive b)
  Sine a -> Cosine a `times` derive a
  Cosine a -> Negated (Sine a) `times` derive a
  Negated a -> Negated (derive a)

size :: Term -> Int
size term = case term of
  Sum a b -> 1 + size a + size b
  Product a b -> 1 + size a + size b
  Sine a -> 1 + size a
  Cosine a -> 1 + size a
  Negated a -> 1 + size a
  _ -> 1

main :: IO ()
main = print (sum [size (iterate derive (start n) !! 7) | n <- [2 .. 600]])
  where
    start n = Sine (Product X (Cosine (Sum (Product X X) (Number n))))
