-- Cyclic data, partial and oversaturated applications, and types with more constructors than pointer tags.
default (Int, Double)

data Tree = Leaf Int | Fork Tree Tree deriving Show

-- Replaces every leaf by the minimum, in one pass that uses its own result.
replaceByLeast tree = result
  where
    (result, least) = walk tree
    walk (Leaf n) = (Leaf least, n)
    walk (Fork a b) = let (a', m) = walk a; (b', n) = walk b in (Fork a' b', min m n)

data Ring = Ring Ring Char Ring

ring = let a = Ring c 'a' b; b = Ring a 'b' c; c = Ring b 'c' a in a

data Month = Jan | Feb | Mar | Apr | May | Jun | Jul | Aug | Sep | Oct | Nov | Dec
  deriving (Eq, Ord, Show, Enum, Bounded)

weigh :: Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int
weigh a b c d e f g h i j k l = foldl (\total digit -> total * 10 + digit) 0 [a, b, c, d, e, f, g, h, i, j, k, l]

church :: Int -> (a -> a) -> a -> a
church 0 = const id
church n = \f -> f . church (n - 1) f

isEven 0 = True
isEven n = isOdd (n - 1)
isOdd 0 = False
isOdd n = isEven (n - 1)

main = do
  size <- readLn
  print (replaceByLeast (Fork (Fork (Leaf 5) (Leaf 2)) (Leaf 9)))
  putStrLn [label | Ring _ label _ <- take 7 (iterate (\(Ring previous _ _) -> previous) ring)]
  print ([minBound .. maxBound :: Month], [Dec, Sep ..], (succ Jul, maximum [Oct, Feb, Nov]))
  print [f 8 9 0 1 2 | g <- [weigh 1, weigh 2], f <- map (\n -> g n 3 4 5 6 7) [0, 9]]
  print (head [weigh] 1 2 3 4 5 6 7 8 9 0 1 2, church 2 (church 3) (* 2) 1, church size succ 0)
  print (isEven size, isOdd (3 :: Int))
  -- The second half of the pair must not keep the first alive.
  let (front, back) = span (< size) [1 ..]
  print (length front, head back)
